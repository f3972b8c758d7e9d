"""The readers for formats that one call of pyarrow or pandas reads whole."""

import io
import json
from collections.abc import Callable

import pandas as pd
import pyarrow as pa

from apm.errors import UserError
from apm.io.input_file import InputFile
from apm.io.raw_table import RawTable


def read_feather(file: InputFile, content: bytes) -> RawTable:
    table = pa.ipc.open_file(pa.BufferReader(content)).read_all()
    file.check_cell_count(table.num_rows * table.num_columns)
    return RawTable.from_arrow(table)


def read_json_lines(file: InputFile, content: bytes) -> RawTable:
    lines = filter(bytes.strip, file.convert_to_utf8(content).split(b"\n"))
    return _read_frame(file, "JSON Lines", lambda: _convert_records(list(map(json.loads, lines))))


def read_json(file: InputFile, content: bytes) -> RawTable:
    text = file.convert_to_utf8(content)
    return _read_frame(file, "JSON", lambda: _convert_records(json.loads(text)))


def read_stata(file: InputFile, content: bytes) -> RawTable:
    return _read_frame(file, "Stata", lambda: pd.read_stata(io.BytesIO(content)))


def read_sas(file: InputFile, content: bytes) -> RawTable:
    stream = io.BytesIO(content)
    return _read_frame(
        file, "SAS", lambda: pd.read_sas(stream, format="sas7bdat", encoding="infer")
    )


def _convert_records(records: object) -> pd.DataFrame:
    if not (isinstance(records, list) and all(isinstance(record, dict) for record in records)):
        raise ValueError("expected one object for each row")
    return pd.DataFrame(records, dtype=object)


def _read_frame(file: InputFile, format_name: str, read: Callable[[], pd.DataFrame]) -> RawTable:
    try:
        frame = read()
    except Exception as error:  # A damaged file can raise any exception.
        raise UserError(f"Cannot read {file.path} as {format_name}: {str(error)[:200]}") from error
    file.check_cell_count(frame.size)
    return RawTable.from_frame(frame)
