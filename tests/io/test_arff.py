"""ARFF's attribute types, and the syntax that Weka accepts."""

import numpy as np
import pytest

from apm.datasets.user_file import read_table
from apm.errors import UserError
from tests.io.sample_files import write_file

ARFF_HEAD = (
    "@relation r\n@attribute\tx\tinteger [0,9] % size\n"
    r"@attribute bin{'\'(-inf-5]\'' , '50\%'}"
    "\n@attribute y {a,b}\n@data\n"
)


def test_attribute_types(tmp_path):
    content = """% A comment
        @RELATION toy
        @ATTRIBUTE 'the size' {small, 'very, very big', 3}
        @attribute weight REAL
        @attribute day date "yyyy-MM-dd"
        @attribute owner string
        @attribute y {b,a}
        @DATA
        3, 1.5, 1970-01-03,'O\\'Neil',a
        % Another
        small,?,?, 'Li',b
        ?,2,1970-01-01,?,b
        small,2,1970-01-01,?,?
'very, very big',2,1970-01-01,?,b
    """
    table = read_table(write_file(tmp_path, content, "a.arff"), "y")
    assert list(table.features["the size"].cat.codes) == [2, 0, -1, 1]
    np.testing.assert_array_equal(table.features["weight"], [1.5, np.nan, 2, 2])
    days = np.array(["1970-01-03", "NaT", "1970-01-01", "1970-01-01"], "M8[us]")
    np.testing.assert_array_equal(table.features["day"], days)
    assert list(table.features["owner"].cat.categories) == ["Li", "O'Neil"]
    assert list(table.labels) == ["a", "b", "b", "b"]


@pytest.mark.parametrize(
    "rows",
    [
        "0,LOW,a\n2.5,'50%',b",
        "0\tLOW\ta\n2.5 '50%'  b",
        "0,LOW,a,\n2.5 , '50%' , b ,",
        "0,LOW,a % it's one\n2.5,'50%',b% two",
        "0,LOW,a,{2}\n2.5,'50%',b, {0.5}",
        "{}\n{0 2.5, 1 '50%', 2 b}, {3}",
    ],
    ids=["plain", "whitespace", "commas", "comments", "weights", "sparse"],
)
def test_weka_row_syntax(tmp_path, rows):
    text = ARFF_HEAD + rows.replace("LOW", r"'\'(-inf-5]\''")
    table = read_table(write_file(tmp_path, text, "a.arff"), "y")
    assert table.features.to_dict("list") == {"x": [0, 2.5], "bin": ["'(-inf-5]'", "50%"]}
    assert list(table.labels) == ["a", "b"]
    assert bool(table.about["notes"]) == rows.endswith("}")


@pytest.mark.parametrize("row", ["1,'50%'", "1,'50%',c", "big,'50%',a", "1,'50%,a"])
def test_error_gives_line_number(tmp_path, row):
    with pytest.raises(UserError, match="line 7"):
        read_table(write_file(tmp_path, f"{ARFF_HEAD}1,'50%',a\n{row}\n", "a.arff"), "y")


@pytest.mark.parametrize(
    ("date_format", "cell"),
    [("dd/MM/yyyy", "01/02/2024"), ("MM/dd/yy", "02/01/24"), ("yyyyMMdd'T'HHmm", "20240201T0000")],
)
def test_declared_date_format(tmp_path, date_format, cell):
    head = f'@relation r\n@attribute day date "{date_format}"\n@attribute y {{a,b}}\n@data\n'
    table = read_table(write_file(tmp_path, f"{head}{cell},a\n{cell},b\n", "a.arff"), "y")
    assert table.features["day"][0] == np.datetime64("2024-02-01")
