"""The reader for Excel and OpenDocument workbooks, on calamine."""

import io
import zipfile
from functools import partial
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from apm.errors import UserError
from apm.io.header_detection import HEAD_ROW_COUNT, find_cell, find_full_rows, find_header
from apm.io.input_file import InputFile
from apm.io.raw_column import RawColumn, format_cell
from apm.io.raw_table import RawTable
from apm.io.strings import find_name
from apm.utils.messages import suggest_name


def read_workbook(file: InputFile, content: bytes) -> RawTable:
    has_merged_cells = True
    if zipfile.is_zipfile(io.BytesIO(content)):  # Only the old .xls format is not an archive.
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            file.check_unpacked_size(sum(member.file_size for member in archive.infolist()))
            # calamine cannot list them in an OpenDocument file, which this member marks.
            has_merged_cells = "mimetype" not in archive.namelist()
    sheet = _select_sheet(
        file, CalamineWorkbook.from_filelike(io.BytesIO(content)), has_merged_cells
    )
    file.check_cell_count(sheet.total_height * sheet.total_width)
    file.diagnostics.has_layout = True
    rows = sheet.to_python(skip_empty_area=False)
    if has_merged_cells:
        _fill_merged_cells(sheet, rows)
    column_names, first_data_row = find_header(file, _format_rows(rows[:HEAD_ROW_COUNT]))
    columns = list(zip(*rows[first_data_row:], strict=True)) or [()] * len(column_names)
    return RawTable.from_columns(map(RawColumn.from_cells, column_names, columns, strict=True))


def _fill_merged_cells(sheet: CalamineSheet, rows: list[list[Any]]) -> None:
    """Copy each merged cell's value to its whole range. A title is left as one cell."""
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or []:
        value_count = sum(cell != "" for row in rows[top : top + 1] for cell in row)
        if top == bottom and value_count < 2:
            continue
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = rows[top][left : left + 1] * len(row[left : right + 1])


def _select_sheet(
    file: InputFile, workbook: CalamineWorkbook, has_merged_cells: bool
) -> CalamineSheet:
    """Return the requested sheet, or the visible one with the expected column nearest its top."""
    open_sheet = partial(workbook.get_sheet_by_name, load_merged_cells=has_merged_cells)
    if requested_name := file.options.worksheet:
        name = find_name(requested_name, workbook.sheet_names)
        if not name:
            hint = suggest_name(requested_name, workbook.sheet_names)
            raise UserError(f"{file.path} has no sheet {requested_name!r}. {hint}")
        return open_sheet(name)
    sheets = [
        open_sheet(metadata.name)
        for metadata in workbook.sheets_metadata
        if metadata.visible == SheetVisibleEnum.Visible and metadata.typ == SheetTypeEnum.WorkSheet
    ]
    if len(sheets) <= 1:
        return sheets[0] if sheets else open_sheet(workbook.sheet_names[0])
    depths = [_measure_header_depth(file.options.expected_column, sheet) for sheet in sheets]
    selected, *tied_sheets = (
        sheet for sheet, depth in zip(sheets, depths, strict=True) if depth == min(depths)
    )
    if longer_sheets := [sheet for sheet in tied_sheets if sheet.height > selected.height]:
        raise UserError(
            f"The table of {file.path} may be on the sheet {selected.name!r} or "
            f"{longer_sheets[0].name!r}. Specify it with --sheet (in a config, `worksheet`)."
        )
    file.diagnostics.notes.append(f"The sheet {selected.name!r} was read.")
    return selected


def _measure_header_depth(column_name: str, sheet: CalamineSheet) -> int:
    """Return the number of full rows above the one that contains `column_name`.

    A sheet without that name gets a larger number than any other, and an empty sheet the largest.
    """
    head = _format_rows(sheet.to_python(skip_empty_area=False, nrows=HEAD_ROW_COUNT))
    full_rows = find_full_rows(head)
    for depth, index in enumerate(full_rows):
        if find_cell(column_name, head[index]):
            return depth
    return HEAD_ROW_COUNT if full_rows else HEAD_ROW_COUNT + 1


def _format_rows(rows: list[list[Any]]) -> list[list[str]]:
    """Return the cells as text, in which the header is searched for."""
    return [list(map(format_cell, row)) for row in rows]
