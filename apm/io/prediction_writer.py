"""Write a file of predictions: the non-feature columns, and then the model's outputs."""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from apm.errors import UserError
from apm.io.raw_column import RawColumn
from apm.io.strings import STRING_TYPE
from apm.utils.atomic_write import write_atomically
from apm.utils.hashing import compute_sha256

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".parquet": None}
_FORMULA = r"^\s*[=+\-@]"
_SIGNED_NUMBER = r"^[-+]([.,]?\d[\d.,]*([eE][-+]?\d+)?%?)?$"  # A lone sign is no formula either.


class PredictionChunk(NamedTuple):
    other_columns: Mapping[str, RawColumn]  # which are copied to the output
    outputs: pa.Table


def check_destination(out: Path, inputs: list[Path]) -> None:
    """Allow a new file, or the unchanged output of an earlier `write_predictions`."""
    if out.suffix.lower() not in _DELIMITERS:
        raise UserError(f"--out must end in one of {', '.join(_DELIMITERS)}; got {out}.")
    if not out.exists():
        return
    if any(path.exists() and out.samefile(path) for path in inputs):
        raise UserError(f"The predictions would overwrite the input {out}. Choose another --out.")
    if not _is_unchanged_output(out):
        raise UserError(
            f"The predictions would overwrite {out}, which apm did not write or which has been "
            "edited since. Choose another --out, or delete it."
        )


def write_predictions(chunks: Iterator[PredictionChunk], out: Path) -> None:
    """Write all chunks or, if any fails, nothing."""
    delimiter = _DELIMITERS[out.suffix.lower()]
    first_chunk = next(chunks)
    column_names = list(first_chunk.other_columns)
    out.parent.mkdir(parents=True, exist_ok=True)
    tables = (
        _build_table(chunk, column_names, keeps_types=delimiter is None)
        for chunk in chain([first_chunk], chunks)
    )
    tables = (_escape_formulas(table) if delimiter else table for table in tables)
    first_table = next(tables)
    with (
        write_atomically(_get_checksum_path(out)) as temporary_checksum_path,
        write_atomically(out) as temporary_path,
    ):
        with _open_writer(temporary_path, first_table.schema, delimiter) as writer:
            for table in chain([first_table], tables):
                writer.write_table(table)
        temporary_checksum_path.write_bytes(compute_sha256(temporary_path).encode())


def _build_table(chunk: PredictionChunk, column_names: list[str], keeps_types: bool) -> pa.Table:
    output_names = chunk.outputs.column_names
    while set(output_names) & set(column_names):
        output_names = [f"new_{name}" for name in output_names]
    arrays = []
    for column in map(chunk.other_columns.get, column_names):
        if column is None:  # It has no name, and no value in this chunk.
            arrays.append(pa.nulls(len(chunk.outputs), STRING_TYPE))
        elif keeps_types and column.text_cells is None:
            arrays.append(column.typed_cells)
        else:
            arrays.append(column.strings.to_arrow())
    return pa.table([*arrays, *chunk.outputs.columns], [*column_names, *output_names])


def _escape_formulas(table: pa.Table) -> pa.Table:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""

    def escape_array(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        if not pa.types.is_large_string(values.type):
            return values
        is_formula = pc.and_not(
            pc.match_substring_regex(values, _FORMULA),
            pc.match_substring_regex(values, _SIGNED_NUMBER),
        )
        return pc.if_else(is_formula, pc.utf8_replace_slice(values, 0, 0, "'"), values)

    names = escape_array(pa.array(table.column_names, STRING_TYPE)).to_pylist()
    return pa.table(list(map(escape_array, table.columns)), names)


def _open_writer(
    path: Path, schema: pa.Schema, delimiter: str | None
) -> pq.ParquetWriter | csv.CSVWriter:
    if delimiter is None:
        return pq.ParquetWriter(path, schema)
    return csv.CSVWriter(path, schema, write_options=csv.WriteOptions(delimiter=delimiter))


def _is_unchanged_output(path: Path) -> bool:
    checksum_path = _get_checksum_path(path)
    if not (path.is_file() and checksum_path.is_file()):
        return False
    return checksum_path.read_bytes() == compute_sha256(path).encode()


def _get_checksum_path(path: Path) -> Path:
    """Return the hidden file that shows that apm wrote `path`. CSV cannot store metadata."""
    return path.with_name(f".{path.name}.apm-sha256")
