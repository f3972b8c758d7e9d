"""The readers for a Parquet file and for a directory of them."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from apm.io.input_file import InputFile
from apm.io.raw_table import RawTable

_CHUNK_CELLS = 2**22
_INT96_UNIT = "us"  # The default, nanoseconds, overflows after the year 2262.


def read_parquet(file: InputFile, content: bytes) -> RawTable:
    parquet_file = _open_file(pa.BufferReader(content))
    file.check_cell_count(parquet_file.metadata.num_rows * parquet_file.metadata.num_columns)
    return RawTable.from_arrow(parquet_file.read())


def read_parquet_directory(file: InputFile) -> RawTable:
    dataset = _open_directory(file.path)
    file.check_cell_count(dataset.count_rows() * len(dataset.schema))
    return RawTable.from_arrow(dataset.to_table())


def iter_parquet_chunks(file: InputFile, stream: IO[bytes] | None) -> Iterator[RawTable]:
    """Yield the rows in chunks. `stream` is None for a directory."""
    if stream is None:
        dataset = _open_directory(file.path)
        batch_size = _CHUNK_CELLS // max(len(dataset.schema), 1)
        batches = dataset.to_batches(batch_size=batch_size, batch_readahead=1, fragment_readahead=1)
    else:
        parquet_file = _open_file(stream, buffer_size=2**16, pre_buffer=False)
        batch_size = _CHUNK_CELLS // max(parquet_file.metadata.num_columns, 1)
        batches = parquet_file.iter_batches(batch_size)
    return (RawTable.from_arrow(pa.Table.from_batches([batch])) for batch in batches)


def _open_file(source: Any, **options: Any) -> pq.ParquetFile:
    return pq.ParquetFile(source, coerce_int96_timestamp_unit=_INT96_UNIT, **options)


def _open_directory(path: Path) -> ds.Dataset:
    """pyarrow would take the schema from the first file alone."""
    file_format = ds.ParquetFileFormat(coerce_int96_timestamp_unit=_INT96_UNIT)
    dataset = ds.dataset(path, format=file_format, partitioning="hive")
    schemas = [dataset.schema, *(fragment.physical_schema for fragment in dataset.get_fragments())]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    return ds.dataset(path, schema, format=file_format, partitioning="hive")
