"""The ARFF reader. Each line is normalized first, since Weka accepts more syntax than liac-arff."""

import re
from dataclasses import replace

import arff
import numpy as np
import pandas as pd
import pyarrow as pa

from apm.errors import CellError
from apm.io.input_file import InputFile
from apm.io.raw_column import RawColumn
from apm.io.raw_table import RawTable

_QUOTED = r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_COMMENT = re.compile(rf"{_QUOTED}|\s*%.*|\s+(?=[,}}])")
_ROW_WEIGHT = re.compile(r",?\s*\{\s*[\d.eE+-]+\}$")
_SEPARATOR = re.compile(rf"{_QUOTED}|\s*,\s*|\s+")
_ATTRIBUTE = re.compile(rf"(?i)(@attribute)\s+((?:{_QUOTED}|[^\s{{])+)\s*(?P<type>.*)")
_DATE_TYPE = re.compile(r"""(?i)date\s+(['"]?)(?P<format>.+)\1""")
# By a run of one letter or, if that is not listed, by the letter.
_DATE_DIRECTIVES = {
    **{"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d"},
    **{"EEEE": "%A", "E": "%a", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S"},
    **{"S": "%f", "Z": "%z", "X": "%z"},
}
_IGNORED_WEIGHTS_NOTE = "Its rows' weights were not used."


def read_arff(file: InputFile, content: bytes) -> RawTable:
    lines = [line.strip() for line in file.convert_to_utf8(content).decode().split("\n")]
    declarations = [line for line in lines if line[:5].lower() == "@attr"]
    file.check_cell_count(len(lines) * len(declarations))
    try:
        relation = arff.load(_normalize_line(line, file.diagnostics.notes) for line in lines)
    except (arff.ArffException, ValueError) as error:
        message = _format_arff_error(error)  # It can quote a row.
        raise CellError(f"Cannot read {file.path} as ARFF: {message!r}", message) from error
    rows = np.array(relation["data"], object).reshape(-1, len(relation["attributes"]))
    return RawTable.from_columns(
        _make_column(name, attribute_type, declaration, cells)
        for (name, attribute_type), declaration, cells in zip(
            relation["attributes"], declarations, rows.T, strict=True
        )
    )


def _make_column(
    name: str, attribute_type: str | list[str], declaration: str, cells: np.ndarray
) -> RawColumn:
    if attribute_type == "NUMERIC":
        return RawColumn.from_arrow(name, pa.array(cells, pa.float64()))
    # In a sparse row, an omitted string is the number 0.
    texts = [None if cell is None else str(cell) for cell in cells]
    if isinstance(attribute_type, list):
        categories = RawColumn.from_cells(name, attribute_type).strings.value_list
        return replace(RawColumn.from_cells(name, texts), declared_categories=tuple(categories))
    match = _ATTRIBUTE.fullmatch(_COMMENT.sub(r"\1", declaration))
    if match and (date_type := _DATE_TYPE.fullmatch(match["type"])):
        date_format = _convert_date_format(date_type["format"])
        is_zoned = "%z" in date_format
        timestamps = pd.to_datetime(texts, format=date_format, errors="coerce", utc=is_zoned)
        if timestamps.isna().sum() == texts.count(None):  # Otherwise the notation is inferred.
            return RawColumn.from_arrow(name, pa.array(timestamps))
    return RawColumn.from_cells(name, texts)


def _convert_date_format(java_format: str) -> str:
    """Return the `strptime` format for one of Java's `SimpleDateFormat`."""

    def convert_token(match: re.Match[str]) -> str:
        token = match[0]
        if token.startswith("'"):
            return token.strip("'")
        return _DATE_DIRECTIVES.get(token[:4], _DATE_DIRECTIVES.get(token[0], token))

    return re.sub(r"'[^']*'|([A-Za-z])\1*", convert_token, java_format.replace("\\", ""))


def _format_arff_error(error: Exception) -> str:
    # `str` of a liac-arff exception fails on a row that contains a percent sign.
    message = getattr(error, "message", None) or str(error)
    return message.replace("%d", str(getattr(error, "line", "")), 1)[:200]


def _normalize_line(line: str, notes: list[str]) -> str:
    """Return `line` in liac-arff's syntax. Append to `notes` if a row weight is dropped."""
    if not re.search(r"[\s%{]", line):
        return line.removesuffix(",")
    line = _COMMENT.sub(r"\1", line)
    if declaration := _ATTRIBUTE.fullmatch(line):
        attribute_type = declaration["type"]
        if not attribute_type.startswith("{"):  # liac-arff has no dates, and rounds an `integer`.
            attribute_type = re.sub(r"(?i)^(integer|real|numeric).*", "numeric", attribute_type)
            attribute_type = re.sub(r"(?i)^date.*", "string", attribute_type)
        return f"@attribute {declaration[2]} {attribute_type}"
    if line.startswith("@"):
        return "@relation any" if line.lower().startswith("@relation") else line
    line, weight_count = _ROW_WEIGHT.subn("", line)
    if weight_count and _IGNORED_WEIGHTS_NOTE not in notes:
        notes.append(_IGNORED_WEIGHTS_NOTE)
    if line.startswith("{"):  # a sparse row
        return line
    return _SEPARATOR.sub(lambda match: match[1] or ",", line).removesuffix(",")
