"""Reading the members of a model file's zip archive, within limits on their size."""

import io
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np

# `save` deflates at level 1, which cannot compress even constant data more than 230 times.
MAX_COMPRESSION_RATIO = 250
MAX_DIMENSION = 10_000_000  # features, classes, or the length of an axis of an empty array


class ArchiveReader:
    """Checks the declared sizes before it decompresses anything, and reads each member once."""

    def __init__(self, content: bytes) -> None:
        self._archive = ZipFile(io.BytesIO(content))
        self._unread_members = {member.filename: member for member in self._archive.infolist()}
        for member in self._unread_members.values():
            if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                raise ValueError(
                    f"{member.filename} has zip compression method {member.compress_type}; "
                    "expected stored or deflated"
                )
        uncompressed_size = sum(member.file_size for member in self._unread_members.values())
        if uncompressed_size > MAX_COMPRESSION_RATIO * len(content):
            raise ValueError(
                f"its {len(content):,} bytes decompress to {uncompressed_size:,}; the limit is "
                f"{MAX_COMPRESSION_RATIO} times the file size"
            )

    def read_bytes(self, name: str) -> bytes:
        if name not in self._unread_members:
            raise ValueError(f"the member {name!r} is absent, or is used twice")
        member = self._unread_members.pop(name)
        with self._archive.open(member) as file:
            return file.read(member.file_size)  # Without a size, it would inflate past that.

    def read_array(self, name: str) -> np.ndarray:
        stream = io.BytesIO(self.read_bytes(name))
        array = np.lib.format.read_array(stream, allow_pickle=False)
        if stream.read(1) or (array.nbytes == 0 and max(array.shape, default=0) > MAX_DIMENSION):
            raise ValueError(f"the size of {name} does not match its shape {array.shape}")
        return array
