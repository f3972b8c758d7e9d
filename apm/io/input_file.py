"""A file that is being read: decompression, text decoding and size limits."""

import bz2
import gzip
import io
import lzma
import math
import zipfile
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from apm.errors import UserError
from apm.io import limits
from apm.io.options import ReadDiagnostics, ReadOptions

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference
_BLOCK_CHARACTERS = 2**23
_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
    ".zstd": zstd.open,
}


class InputFile:
    """The state that the format readers share. They record what they detect in `diagnostics`."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self.options = options
        self.diagnostics = ReadDiagnostics(resolved_column=options.expected_column)

    def check_cell_count(self, cell_count: int) -> None:
        limits.check_limit(self.path, cell_count, limits.MAX_CELLS, "cells")

    def check_unpacked_size(self, byte_count: int) -> None:
        limits.check_limit(self.path, byte_count, limits.MAX_BYTES, "bytes when unpacked")

    @contextmanager
    def decompress(self, source: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
        """Yield the suffix and the stream of the table in `source`, which is the file's stream."""
        suffix = self.path.suffix.lower()
        if suffix in _OPENERS:
            with _OPENERS[suffix](source, "rb") as stream:
                yield Path(self.path.stem).suffix.lower(), stream
            return
        if suffix != ".zip":
            yield suffix, source
            return
        with zipfile.ZipFile(source) as archive:
            members = [
                member
                for member in archive.infolist()
                if not (member.is_dir() or Path(member.filename).name.startswith("."))
            ]
            if len(members) != 1:
                raise UserError(
                    f"{self.path} contains {len(members)} files; expected 1. "
                    "Extract the archive, and pass one file."
                )
            with archive.open(members[0]) as stream:
                yield Path(members[0].filename).suffix.lower(), stream

    def read_bytes(self, stream: IO[bytes]) -> bytes:
        content = stream.read(limits.MAX_BYTES + 1)
        self.check_unpacked_size(len(content))
        return content

    def convert_to_utf8(self, content: bytes) -> bytes:
        """Return the text in UTF-8, with every line ending converted to a line feed."""
        if self.options.encoding or not content.isascii():
            text = content.decode(self.options.encoding or self._detect_encoding(content))
            content = _remove_byte_order_marks(text).encode()
        if b"\0" in content:
            raise self._make_encoding_error(self.options.encoding)
        if b"\r" in content:
            content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return content

    def iter_text_blocks(self, stream: IO[bytes]) -> Iterator[str]:
        """Yield the text in blocks of whole lines. The file's start determines the encoding."""
        prefix = stream.read(4 * _BLOCK_CHARACTERS)
        if stream.read(1):  # The prefix may end inside a multibyte character.
            prefix = prefix.rstrip(bytes(range(128, 256)))
        stream.seek(0)
        reader = io.TextIOWrapper(stream, self.options.encoding or self._detect_encoding(prefix))
        try:
            yield self._normalize_text(reader.read(_BLOCK_CHARACTERS) + reader.readline())
            while block := reader.read(_BLOCK_CHARACTERS):
                yield self._normalize_text(block + reader.readline())
        except UnicodeError as error:
            raise self._make_encoding_error(reader.encoding) from error

    def _normalize_text(self, text: str) -> str:
        if "\0" in text:
            raise self._make_encoding_error(self.options.encoding)
        return _remove_byte_order_marks(text)

    def _detect_encoding(self, content: bytes) -> str:
        # The detector's ranking is unreliable on short files, so take the first that decodes.
        # Its preemptive step would obey a cell that names a charset.
        matches = charset_normalizer.from_bytes(
            content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
        )
        encoding = min((match.encoding for match in matches), key=_ENCODINGS.index, default=None)
        if not encoding:
            raise self._make_encoding_error(None)
        if encoding == "cp1252":
            self.diagnostics.is_encoding_uncertain = True
            self.diagnostics.notes.append(
                "It was read as Windows-1252. If letters look wrong, see --encoding."
            )
        return encoding

    def _make_encoding_error(self, encoding: str | None) -> UserError:
        return UserError(
            f"{self.path} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. If it has "
            "another format, give it that format's suffix, such as .parquet or .xlsx. If it is "
            "text, specify its encoding with --encoding (in a config, `encoding`)."
        )


def _remove_byte_order_marks(text: str) -> str:
    """Concatenated files have one before each header."""
    return text.replace("\ufeff", "")
