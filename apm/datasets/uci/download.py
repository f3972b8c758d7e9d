"""Download a file with a pinned hash into the cache, from the first location that has it."""

import hashlib
import io
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import numpy as np
import pooch

from apm.datasets.hosts import SkippedRequestError
from apm.datasets.sources import DownloadFile, DownloadOptions
from apm.errors import UserError
from apm.utils.redaction import redact_urls

UCI_FILES_URL = "https://archive.ics.uci.edu/ml/machine-learning-databases"
UCI_ZIPS_URL = "https://archive.ics.uci.edu/static/public"
MAX_RETRIES = 2
TIMEOUT_SECONDS = 20

type _Downloader = Callable[[str, str, pooch.Pooch], None]  # (location, output path, pooch)


def fetch_file(
    dataset_name: str, file: DownloadFile, zip_path: str | None, options: DownloadOptions
) -> Path:
    """Return the cached copy of `file`. `zip_path` is the data set's zip at UCI, a fallback.

    pooch moves a download into the cache only after it has verified the hash, and makes no request
    for a file that is already cached.
    """
    failures = []
    pooch.get_logger().disabled = True  # It prints each URL with its credentials.
    for location, downloader in _list_locations(file, zip_path, options):
        cache = pooch.create(
            options.cache_directory,
            base_url="",
            registry={file.path: None if file.values_sha256 else f"sha256:{file.sha256}"},
            urls={file.path: location},
            retry_if_failed=0 if downloader is _copy_file else MAX_RETRIES,
        )
        if file.values_sha256:
            downloader = _add_value_check(downloader, file.values_sha256)
        try:
            return Path(cache.fetch(file.path, downloader=downloader))
        except OSError as error:  # The exceptions of `requests` are subclasses.
            failures.append(f"{location} ({_summarize_error(error)})")
        except ValueError:
            failures.append(f"{location} (its content does not have the pinned sha256)")
    attempts = redact_urls(" and ".join(failures))
    raise UserError(
        f"Could not download {file.path} for the data set '{dataset_name}'. Tried {attempts}. "
        "Set `mirror` in the config to a directory or URL that has the file, "
        "or run the `offline` target, which needs no download."
    )


def _list_locations(
    file: DownloadFile, zip_path: str | None, options: DownloadOptions
) -> list[tuple[str, _Downloader]]:
    """Return the URLs or paths to try, in order, each with its downloader."""
    mirror = options.mirror

    def download_url(url: str, output: str | io.BytesIO, cache: pooch.Pooch) -> None:
        with options.hosts.track_request(url):
            pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=1 << 16)(url, output, cache)

    def download_zip_member(url: str, output_path: str, cache: pooch.Pooch) -> None:
        content = io.BytesIO()
        download_url(url, content, cache)
        Path(output_path).write_bytes(_read_zip_member(content, PurePosixPath(file.path).name))

    if mirror and mirror.startswith(("http://", "https://")):
        parts = urlsplit(mirror)
        url = parts._replace(path=f"{parts.path.rstrip('/')}/{file.path}").geturl()
        return [(url, download_url)]
    if mirror:
        return [(str(Path(mirror).expanduser() / file.path), _copy_file)]
    locations: list[tuple[str, _Downloader]] = [
        (file.url or f"{UCI_FILES_URL}/{file.path}", download_url)
    ]
    if zip_path:
        locations.append((f"{UCI_ZIPS_URL}/{zip_path}", download_zip_member))
    return locations


def _add_value_check(downloader: _Downloader, values_sha256: str) -> _Downloader:
    """Verify a file of whitespace-separated numbers by their values, in any notation."""

    def download_and_verify(location: str, output_path: str, cache: pooch.Pooch) -> None:
        downloader(location, output_path, cache)
        values = np.array(Path(output_path).read_bytes().split(), "<f8") + 0.0  # -0.0 becomes 0.0
        if hashlib.sha256(values.tobytes()).hexdigest() != values_sha256:
            raise ValueError("the values do not match values_sha256")

    return download_and_verify


def _copy_file(path: str, output_path: str, cache: pooch.Pooch) -> None:
    shutil.copyfile(path, output_path)


def _read_zip_member(content: io.BytesIO, name: str) -> bytes:
    """Read the member `name` from any directory of a zip. A `ValueError` makes pooch retry."""
    try:
        with zipfile.ZipFile(content) as archive:
            members = {PurePosixPath(member).name: member for member in archive.namelist()}
            return archive.read(members[name])
    except (zipfile.BadZipFile, KeyError) as error:
        raise ValueError(f"not a zip that contains {name}") from error


def _summarize_error(error: OSError) -> str:
    """Return a short reason, since the error's message may have several lines."""
    if isinstance(error, SkippedRequestError):
        return str(error)
    response = getattr(error, "response", None)
    if response is not None:
        return f"HTTP {response.status_code}"
    return error.strerror or type(error).__name__
