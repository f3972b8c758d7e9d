"""Read a user's file, in any format, into a `RawTable`. No types are inferred here."""

import hashlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pyarrow as pa
from python_calamine import CalamineError

from apm.errors import UserError
from apm.io import limits, other_formats
from apm.io.arff import read_arff
from apm.io.delimited import iter_delimited_chunks, read_delimited
from apm.io.excel import read_workbook
from apm.io.input_file import InputFile
from apm.io.parquet import iter_parquet_chunks, read_parquet, read_parquet_directory
from apm.io.raw_table import RawTable
from apm.utils.hashing import compute_sha256
from apm.utils.paths import list_files

type _FormatReader = Callable[[InputFile, bytes], RawTable]

_READERS_BY_SUFFIX: dict[str, _FormatReader] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".feather", ".arrow"], other_formats.read_feather),
    **dict.fromkeys([".jsonl", ".ndjson"], other_formats.read_json_lines),
    ".json": other_formats.read_json,
    ".dta": other_formats.read_stata,
    ".sas7bdat": other_formats.read_sas,
    ".arff": read_arff,
}
_UNSUPPORTED_FORMATS = {
    **dict.fromkeys([".rds", ".rda", ".rdata"], "R"),
    **dict.fromkeys([".pkl", ".pickle"], "pickle"),
    **dict.fromkeys([".h5", ".hdf5"], "HDF5"),
    **dict.fromkeys([".db", ".sqlite", ".duckdb"], "database"),
    **dict.fromkeys([".npy", ".npz"], "NumPy"),
    **dict.fromkeys([".tar", ".tgz", ".7z", ".rar"], "archive"),
    **{".sav": "SPSS", ".mat": "MATLAB", ".avro": "Avro", ".orc": "ORC", ".pdf": "PDF"},
    **{".xml": "XML", ".html": "HTML", ".numbers": "Numbers"},
}
_READ_ERRORS = (
    OSError,
    EOFError,
    UnicodeError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    CalamineError,
    pa.ArrowException,
)


def read_raw_table(file: InputFile) -> RawTable:
    """Read the whole table, and record the file's hash in its diagnostics."""
    path = file.path
    with _convert_read_errors(file):
        byte_count = sum(member.stat().st_size for member in list_files(path))
        limits.check_limit(path, byte_count, limits.MAX_BYTES, "bytes")
        if path.is_dir():
            file.diagnostics.file_hashes = {
                str(item): compute_sha256(item) for item in list_files(path)
            }
            return read_parquet_directory(file)
        content = path.read_bytes()
        source = io.BytesIO(content)
        with ThreadPoolExecutor(1) as executor, file.decompress(source) as (suffix, stream):
            digest = executor.submit(hashlib.sha256, content)
            reader = _select_reader(file, suffix)
            table = reader(file, content if stream is source else file.read_bytes(stream))
        file.diagnostics.file_hashes = {str(path): digest.result().hexdigest()}
        return table


def iter_raw_chunks(file: InputFile) -> Iterator[RawTable]:
    """Yield the rows in chunks. Delimited text and Parquet need not fit in memory."""
    with _convert_read_errors(file):
        if file.path.is_dir():
            yield from iter_parquet_chunks(file, None)
            return
        with file.path.open("rb") as source, file.decompress(source) as (suffix, stream):
            reader = _select_reader(file, suffix)
            if reader is read_parquet:
                yield from iter_parquet_chunks(file, stream)
            elif reader is read_delimited:
                yield from iter_delimited_chunks(file, file.iter_text_blocks(stream))
            else:
                yield reader(file, file.read_bytes(stream))


def _select_reader(file: InputFile, suffix: str) -> _FormatReader:
    if suffix in _UNSUPPORTED_FORMATS:
        raise UserError(
            f"{file.path} is in a format that apm does not read ({_UNSUPPORTED_FORMATS[suffix]}). "
            "Export the table as CSV or Parquet."
        )
    return _READERS_BY_SUFFIX.get(suffix, read_delimited)


@contextmanager
def _convert_read_errors(file: InputFile) -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())[:200]
        raise UserError(f"Cannot read {file.path}: {reason.rstrip('.')}.") from error
