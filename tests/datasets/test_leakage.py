"""Detection of duplicate rows, target leaks and repeated ids."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from apm.datasets.metadata import Leak, LeakType
from apm.datasets.sources import DownloadOptions, FileSource

rng = np.random.default_rng(0)
ROW_COUNT = 600
Y = rng.random(ROW_COUNT) < 0.3
PERSON = np.arange(ROW_COUNT) // 4
NOISE = pd.DataFrame(rng.normal(size=(ROW_COUNT, 3))).add_prefix("x")
BY_PERSON = (rng.random(ROW_COUNT) < 0.5)[PERSON]
DUPLICATED = NOISE.assign(y=Y).iloc[np.repeat(range(50), 12)]
DUPLICATE_LEAK = Leak(LeakType.DUPLICATE_ROWS, row_count=550)
PRICE = np.exp(NOISE["x0"] + rng.normal(size=ROW_COUNT))


@pytest.fixture
def find_leaks(tmp_path):
    def find_leaks(frame, **options):
        frame.to_csv(tmp_path / "a.csv", index=False)
        source = FileSource(file=str(tmp_path / "a.csv"), target="y", **options)
        return source.read(DownloadOptions(tmp_path)).metadata.leaks

    return find_leaks


@pytest.mark.parametrize(
    "column",
    [
        np.where(Y, "paid", "none"),
        Y ^ (np.arange(ROW_COUNT) % 100 == 0),
        Y * 10 + rng.random(ROW_COUNT),
        np.where(Y, rng.random(ROW_COUNT), np.nan),
        np.where(Y, rng.random(ROW_COUNT) + 1, 0),
        np.where(Y, rng.integers(40, size=ROW_COUNT).astype(str).astype(object) + " days", ""),
        np.where(Y, "2020-01-05", None),
    ],
    ids=["renamed", "1% wrong", "threshold", "missing", "zero", "many texts", "a date"],
)
@pytest.mark.parametrize("group", [None, "person"])
def test_target_leak_detected(find_leaks, column, group):
    frame = NOISE.assign(refund=column, y=Y, **({group: PERSON} if group else {}))
    assert find_leaks(frame, group=group) == [Leak(LeakType.TARGET_LEAK, "refund")]


@pytest.mark.parametrize(
    ("name", "column", "y"),
    [
        ("who", [f"P{k}" for k in PERSON], BY_PERSON),
        ("who", rng.permutation(ROW_COUNT)[PERSON], BY_PERSON),
        ("Patient", PERSON, Y),
        ("visit_id", [f"P{k}" for k in np.arange(ROW_COUNT) * 2 // 3], Y),
    ],
)
def test_repeated_id_detected(find_leaks, name, column, y):
    frame = NOISE.assign(**{name: column}, y=y)
    assert find_leaks(frame) == [Leak(LeakType.REPEATED_ID, name)]
    assert find_leaks(frame, group=name) == []


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_predictive_columns_not_reported(find_leaks, name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
    assert find_leaks(X.assign(y=y)) == []


@pytest.mark.parametrize(
    "column",
    [
        np.log(PRICE),
        -1 / PRICE**3,
        PRICE * rng.normal(1, 0.05, ROW_COUNT),
        [f"band {index}" for index in pd.qcut(PRICE, 15, labels=False) + 10],
    ],
    ids=["logarithm", "inverse cube", "5% noise", "bands"],
)
def test_numeric_target_leak_detected(find_leaks, column):
    assert find_leaks(NOISE.assign(tax=column, y=PRICE)) == [Leak(LeakType.TARGET_LEAK, "tax")]


def test_repeated_id_detected_in_regression(find_leaks):
    y = rng.normal(size=ROW_COUNT)[PERSON] + 0.3 * NOISE["x0"]
    frame = NOISE.assign(who=rng.permutation(ROW_COUNT)[PERSON], y=y)
    assert find_leaks(frame) == [Leak(LeakType.REPEATED_ID, "who")]
    assert find_leaks(frame, group="who") == []


def test_strong_integer_predictor_not_reported(find_leaks):
    area = rng.integers(20, 120, ROW_COUNT)
    assert find_leaks(NOISE.assign(area=area, y=area + 7 * NOISE["x0"])) == []


def test_mostly_constant_target_not_reported(find_leaks):
    y = np.where(np.arange(ROW_COUNT) < 12, PRICE, 0)
    assert find_leaks(NOISE.assign(age=rng.integers(300, size=ROW_COUNT), y=y)) == []


def test_duplicate_rows_counted(find_leaks):
    assert find_leaks(DUPLICATED) == [DUPLICATE_LEAK]


def test_ordinary_copies_not_reported(find_leaks):
    assert DUPLICATE_LEAK not in find_leaks(DUPLICATED, copies="ordinary")


def test_time_distinguishes_equal_rows(find_leaks):
    assert find_leaks(DUPLICATED[::6].assign(day=range(100)), time="day") == []


def test_chance_collisions_not_reported(find_leaks):
    binary_features = pd.DataFrame(rng.integers(2, size=(ROW_COUNT, 3))).add_prefix("x")
    assert find_leaks(binary_features.assign(y=Y)) == []


def test_correlated_columns_not_duplicates(find_leaks):
    # Negative rows are nearly all ones, which independent columns would never give.
    scores = np.where(
        Y[:, None] | (rng.random((ROW_COUNT, 9)) < 0.1), rng.integers(1, 10, (ROW_COUNT, 9)), 1
    )
    detected = find_leaks(pd.DataFrame(scores).add_prefix("x").assign(y=Y))
    assert LeakType.DUPLICATE_ROWS not in [leak.type for leak in detected]
