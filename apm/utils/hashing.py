"""Hashes by which caches and stored results detect a change, and hashes of cell text."""

import hashlib
import json
import zlib
from collections.abc import Iterable
from pathlib import Path


def hash_bytes(chunks: Iterable[bytes]) -> str:
    """Return the first 16 hexadecimal digits of the SHA-256 of the concatenated `chunks`."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()[:16]


def hash_json(value: object) -> str:
    """Hash the canonical JSON of `value`, so that the order of a mapping's keys does not count."""
    return hash_bytes([json.dumps(value, sort_keys=True, separators=(",", ":")).encode()])


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_file(path: Path) -> str:
    """Hash a file's content. Modification times would miss an older file that replaces it."""
    try:
        return compute_sha256(path)[:16]
    except OSError:
        return "unreadable"  # The code that reads the file reports the error.


def compute_checksum(path: Path) -> int:
    """Return the CRC-32 of a file."""
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def read_package_sources(package_directory: Path) -> list[bytes]:
    """Return the content of a package's modules, without scripts that are in no package."""
    paths = sorted(package_directory.rglob("*.py"))
    return [path.read_bytes() for path in paths if path.with_name("__init__.py").exists()]


def hash_placeholder(text: str) -> int:
    """Return a 16-bit hash of a cell: enough to recognize it, and too little to recover it."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:2])
