"""The target of a user's file: its task, and its classes or numbers."""

import numpy as np
import pandas as pd
import pytest

from apm.datasets.user_file import read_table
from apm.errors import UserError
from apm.io import limits
from tests.io.sample_files import count_all_rows, get_types_and_roles, write_file

PRICES = np.random.default_rng(0).integers(200, 9000, 300)


def write_classes(directory, class_count):
    rows = "".join(f"{row % 7},c{row // 3}\n" for row in range(3 * class_count))
    return write_file(directory, "x,y\n" + rows)


def test_thousand_classes_accepted(tmp_path):
    assert read_table(write_classes(tmp_path, 1000), "y").about["classes"] == 1000


def test_class_limit(tmp_path):
    with pytest.raises(UserError, match=r"5,001 classes in 'y'; the limit is 5,000"):
        read_table(write_classes(tmp_path, limits.MAX_CLASSES + 1), "y")


@pytest.mark.parametrize(
    ("texts", "classes", "excluded_count"),
    [
        (["1", "0", "1.0", "0.00"], ["0", "1"], 0),
        (["0", "1", "NA", "NaN"], ["0", "1"], 2),
        (["TRUE", "FALSE", "True", "NA"], ["FALSE", "TRUE"], 1),
        (["EU", "NA", "AS"], ["AS", "EU", "NA"], 0),
        (["Aa", "aa", "1.1", "1.10"], ["1.1", "1.10", "Aa", "aa"], 0),
    ],
)
def test_label_variants_merged(tmp_path, texts, classes, excluded_count):
    path = write_file(
        tmp_path, "x,y\n" + "".join(f"{row}.5,{label}\n" for row, label in enumerate(texts))
    )
    table = read_table(path, "y")
    assert list(table.labels.categories) == classes
    assert sum(row["rows"] for row in table.about["left_out"]) == excluded_count
    assert list(read_table(path, "y", types={"y": "category"}).labels) == texts


def write_targets(directory, targets, name="a.csv"):
    frame = pd.DataFrame({"x": np.arange(len(targets)) % 7, "y": targets})
    return write_file(directory, frame.to_csv(index=False), name)


@pytest.mark.parametrize(
    "targets",
    [
        PRICES,
        np.tile(PRICES, 9),
        PRICES[:30],
        -PRICES,
        np.arange(200) % 11 / 8,
        [f"${row % 21 + 10}" for row in range(99)],
    ],
    ids=["prices", "repeated prices", "few rows", "negative", "fractions", "a unit"],
)
def test_regression_inferred(tmp_path, targets):
    table = read_table(write_targets(tmp_path, targets), "y")
    assert table.task == table.about["task"] == "regression"
    assert get_types_and_roles(table)["y"] == ("number", "target")


@pytest.mark.parametrize(
    ("codes", "reason"),
    [
        (range(10, 31), "at most 100"),
        ([f"{code}.0" for code in range(3, 300, 7)], "at most 100"),
        (range(-1, 300), "count up"),
        (PRICES + 10_000, "same number of digits"),
        ([f"{code:05}" for code in PRICES], "leading zeros"),
    ],
)
def test_possible_codes_need_task(tmp_path, codes, reason):
    path = write_targets(tmp_path, np.tile(codes, 3))
    with pytest.raises(UserError, match=f"ambiguous.*{reason}.*--task"):
        read_table(path, "y")
    assert read_table(path, "y", task="regression").labels[0] == float(codes[0])
    for options in ({"task": "classification"}, {"types": {"y": "category"}}):
        assert read_table(path, "y", **options).about["classes"] == len(set(codes))


def test_declared_categories_are_classes(tmp_path):
    frame = pd.DataFrame({"x": 1.5, "y": pd.Categorical(np.tile(PRICES, 2).astype(str))})
    frame.to_parquet(tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet", "y").task == "classification"
    assert read_table(tmp_path / "a.parquet", "y", task="regression").task == "regression"


def test_few_numbers_as_regression(tmp_path):
    table = read_table(write_targets(tmp_path, [3, 1, 3]), "y", task="regression")
    np.testing.assert_array_equal(table.labels, [3.0, 1.0, 3.0], strict=True)


@pytest.mark.parametrize(
    ("format_price", "divisor"),
    [
        ("${:,}.00".format, 1),
        (lambda price: f"{price:,}".replace(",", ".") + ",00 €", 1),
        (lambda price: f"{price / 10}".replace(".", ","), 10),
        ("{}%".format, 100),
        ("({})".format, -1),
    ],
)
def test_target_notations(tmp_path, format_price, divisor):
    table = read_table(write_targets(tmp_path, list(map(format_price, PRICES))), "y")
    np.testing.assert_allclose(table.labels, PRICES / divisor)


def test_target_shows_decimal_separator(tmp_path):
    rows = "".join(f"1,{row}00;{row},5\n" for row in range(10))
    table = read_table(write_file(tmp_path, "x;y\n" + rows), "y", task="regression")
    assert table.features["x"][1] == 1.1


def test_rows_without_number_excluded(tmp_path):
    extra = ["", "NA", "-", "sold", "inf"]
    frame = pd.DataFrame({"y": [*extra, *PRICES], "w": np.arange(305) + 1.5, "x": 1.5})
    table = read_table(write_file(tmp_path, frame.to_csv(index=False)), "y", weight="w")
    np.testing.assert_array_equal(table.labels, PRICES)
    np.testing.assert_array_equal(table.weights, frame["w"][5:])
    assert table.about["left_out"] == [
        {"reason": "no label", "rows": 3},
        {"reason": "the target is not a finite number", "rows": 2},
    ]


def test_tiny_last_target_is_no_total(tmp_path):
    assert read_table(write_targets(tmp_path, PRICES * 1e-20), "y").about["left_out"] == []


def test_test_file_uses_training_notation(tmp_path):
    train = write_targets(tmp_path, [f"{price},5" for price in PRICES])
    test = write_targets(tmp_path, ["1.234", "NA", "2.000"], "b.csv")
    table = read_table(train, "y", test_file=test)
    np.testing.assert_array_equal(table.labels[table.is_test], [1234, 2000])
    assert count_all_rows(table) == 303


@pytest.mark.parametrize(
    ("targets", "message"),
    [(PRICES * 1000, "training range"), (["high", "low"] * 9, "'high'"), (["NA"], "no row")],
)
def test_changed_test_target_rejected(tmp_path, targets, message):
    test = write_targets(tmp_path, targets, "b.csv")
    with pytest.raises(UserError, match=message):
        read_table(write_targets(tmp_path, PRICES), "y", test_file=test)


@pytest.mark.parametrize(
    ("targets", "options", "message"),
    [
        ([f"k{price}x" for price in PRICES], {}, "suits no --task.*identifier"),
        (pd.date_range("2020", periods=30), {}, "suits no --task.*its type is date"),
        ([*PRICES[:40] / 7, *"abcdefghi"] * 3, {}, "ambiguous.*--task regression with --type"),
        (["a", "b"], {"task": "regression"}, "must be numeric for --task regression"),
        ([2, 2], {"task": "regression"}, "has one value, 2"),
        ([1, 1e308], {"task": "regression"}, r"magnitude 1e\+308"),
        (PRICES, {"task": "classification"}, "looks continuous"),
        (PRICES, {"task": "regression", "types": {"y": "category"}}, "conflicts"),
        (PRICES, {"task": "ranking"}, "task: should be 'classification' or 'regression'"),
    ],
)
def test_unsuitable_targets_rejected(tmp_path, targets, options, message):
    with pytest.raises(UserError, match=message):
        read_table(write_targets(tmp_path, targets), "y", **options)


def test_few_numeric_classes(tmp_path):
    path = write_file(tmp_path, "x,y\n" + "".join(f"{row % 7},{row % 20}\n" for row in range(99)))
    assert read_table(path, "y").about["classes"] == 20


def test_classes_resembling_captions(tmp_path):
    table = read_table(write_file(tmp_path, "x,loss\n1,total\n2,loss\n3,total\n"), "loss")
    assert list(table.labels) == ["total", "loss", "total"]
