"""Sheet selection and merged cells."""

import datetime
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pytest

from apm.datasets.user_file import read_table
from apm.errors import UserError
from tests.io.sample_files import CLEAN_FRAME, assert_is_clean, count_all_rows

ROWS = [["x", "y"], *([row / 4, "ab"[row % 2]] for row in range(9))]


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    workbook.active = len(sheets) - 1
    workbook.save(path)
    return workbook


@pytest.fixture
def workbook_path(tmp_path):
    path = tmp_path / "a.xlsx"
    dictionary = [["column", "meaning"], ["y", "class"], *([f"x{n}", "size"] for n in range(30))]
    write_workbook(path, hidden=ROWS[:4], dictionary=dictionary, data=ROWS, extract=ROWS[:6])
    return path


def test_visible_table_sheet_selected(workbook_path):
    assert read_table(workbook_path, "y").about["rows"] == 9


def test_worksheet_option(workbook_path):
    assert read_table(workbook_path, "y", worksheet="Hidden").about["rows"] == 3


def test_unknown_worksheet_rejected(workbook_path):
    with pytest.raises(UserError, match=r"no sheet 'dta'. Did you mean 'data'"):
        read_table(workbook_path, "y", worksheet="dta")


def test_ambiguous_worksheet_rejected(tmp_path):
    write_workbook(tmp_path / "a.xlsx", extract=ROWS[:6], data=ROWS)
    with pytest.raises(UserError, match=r"'extract' or 'data'. Specify it with --sheet"):
        read_table(tmp_path / "a.xlsx", "y")


def test_cover_and_title_skipped(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        pd.DataFrame({"Notes": ["none"]}).to_excel(workbook, sheet_name="cover")
        pd.DataFrame(columns=["Survey"]).to_excel(workbook, sheet_name="data", index=False)
        CLEAN_FRAME.to_excel(workbook, sheet_name="data", index=False, startrow=2, startcol=1)
    assert_is_clean(read_table(tmp_path / "a.xlsx", "y"))


def test_merged_cells_filled(tmp_path):
    rows = [
        ["Survey"],
        ["x", "site", "y"],
        *([n / 4, "pq"[n // 3], "ab"[n // 3]] for n in range(6)),
    ]
    workbook = write_workbook(tmp_path / "a.xlsx", data=rows)
    for cell_range in ("A1:C1", "B3:B5", "B6:B8", "C3:C5"):
        workbook.active.merge_cells(cell_range)
    workbook.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx", "y")
    assert (list(table.features["site"]), list(table.labels)) == (list("pppqqq"), list("aaabbb"))
    assert count_all_rows(table) == 6


def test_typed_number_not_reparsed(tmp_path):
    rows = [["text", "mixed", "y"], ["0,5", 1.125, "a"], ["1,5", "2,5", "b"]]
    write_workbook(tmp_path / "a.xlsx", data=rows)
    features = read_table(tmp_path / "a.xlsx", "y").features
    assert features.to_dict("list") == {"text": [0.5, 1.5], "mixed": [1.125, 2.5]}


def test_typed_dates_and_durations(tmp_path):
    rows = [
        ["day", "wait", "y"],
        [datetime.date(2024, 2, 1), datetime.timedelta(hours=30), "a"],
        [datetime.datetime(2024, 2, 1, 9), datetime.time(1, 30), "b"],
        ["13/02/2024", "0:00:05", "b"],
    ]
    write_workbook(tmp_path / "a.xlsx", data=rows)
    features = read_table(tmp_path / "a.xlsx", "y").features
    assert features["day"].dt.strftime("%m-%d %H").tolist() == ["02-01 00", "02-01 09", "02-13 00"]
    assert features["wait"].dt.total_seconds().tolist() == [108_000, 5400, 5]


def test_open_document(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in ROWS
    )
    with ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="data">{rows}</table:table>')
    assert read_table(tmp_path / "a.ods", "y").features["x"].tolist() == [x for x, _ in ROWS[1:]]
