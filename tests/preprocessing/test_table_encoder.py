import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.utils.estimator_checks import parametrize_with_checks

from apm.preprocessing.table_encoder import TableEncoder

nan = np.nan


@parametrize_with_checks([TableEncoder()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "container",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda X: X.astype(object),
        sparse.csc_matrix,
        sparse.coo_array,
        pd.DataFrame,
        lambda X: pd.DataFrame(X).convert_dtypes(),
    ],
)
def test_container_types(container):
    X = np.array([[1.5, 0, 1], [nan, 2, nan], [0, -3, 0]])
    encoded = TableEncoder().fit(container(X)).transform(container(X))
    assert_array_equal(encoded, X.astype(np.float32), strict=True)
    assert encoded.flags.c_contiguous


def test_float32_is_not_copied():
    X = np.ones((3, 2), dtype=np.float32)
    encoder = TableEncoder()
    with config_context(transform_output="pandas"):
        assert encoder.fit_encode(X) is X
        assert encoder.encode(X) is X


def test_set_output_pandas():
    table = pd.DataFrame({"size": [1.0, 2.0], "color": ["red", "blue"]}, index=[7, 3])
    encoded = TableEncoder().set_output(transform="pandas").fit_transform(table)
    pd.testing.assert_frame_equal(encoded, table.assign(color=[1, 0]).astype(np.float32))


DATES = pd.to_datetime(["2024-01-02", None, "2024-01-01"])


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.Series([True, False, True]), [1, 0, 1]),
        (pd.Series([True, None, False], dtype="boolean"), [1, nan, 0]),
        (pd.Series([True, None, False], dtype=object), [1, nan, 0]),
        (pd.Series([7, None, 9], dtype="Int64"), [7, nan, 9]),
        (pd.Series([7, pd.NA, 9.5], dtype=object), [7, nan, 9.5]),
        (pd.Series(["b", None, "a"], dtype=object), [1, nan, 0]),
        (pd.Series(["9", pd.NA, "10"], dtype="string"), [1, nan, 0]),
        (pd.Series([None, None, None]), [nan, nan, nan]),
        (pd.Categorical(["high", None, "low"], ["low", "unused", "high"]), [1, nan, 0]),
        (pd.Categorical([30, None, 10]), [1, nan, 0]),
        (pd.cut([5, nan, 1], [0, 2, 9]), [1, nan, 0]),
        (DATES, [86400, nan, 0]),
        (DATES.tz_localize("UTC"), [86400, nan, 0]),
        ([datetime.date(2024, 1, 2), None, datetime.date(2024, 1, 1)], [86400, nan, 0]),
        (pd.to_timedelta(["1min", None, "2s"]), [60, nan, 2]),
    ],
)
def test_column_types(column, expected):
    frame = pd.DataFrame({"column": column, "number": [1.0, 2.0, 3.0]})
    encoder = TableEncoder().fit(frame)
    assert_array_equal(encoder.transform(frame), np.c_[expected, [1, 2, 3]])
    assert_array_equal(encoder.transform(frame[2:]), [[expected[2], 3]])
    assert_array_equal(encoder.transform(frame.assign(column=nan))[:, 0], [nan] * 3)


def test_dates_ignore_unit_and_zone():
    dates = pd.date_range("2024-01-01", periods=3, freq="s", tz="UTC")
    encoder = TableEncoder().fit(pd.DataFrame({"at": dates.as_unit("ns")}))
    converted_dates = dates.as_unit("s").tz_convert(datetime.timezone(datetime.timedelta(hours=9)))
    assert_array_equal(encoder.transform(pd.DataFrame({"at": converted_dates})), [[0], [1], [2]])


@pytest.mark.parametrize("dtype", [object, "string", pd.CategoricalDtype(["new", "low", "high"])])
def test_categories_match_by_value(dtype):
    sizes = pd.Categorical(["high", "low"], ["low", "unused", "high"])
    encoder = TableEncoder().fit(pd.DataFrame({"size": sizes}))
    assert encoder.categories_[0].tolist() == ["low", "high"]
    new_table = pd.DataFrame({"size": ["high", "new", None, "low"]}, dtype=dtype)
    assert_array_equal(encoder.transform(new_table)[:, 0], [1, nan, nan, 0])


def test_numbers_match_fitted_categories():
    numeric = pd.DataFrame({"code": [30, 10]})
    encoder = TableEncoder().fit(numeric.astype("category"))
    assert_array_equal(encoder.transform(numeric), [[1], [0]])


def test_categories_match_fitted_numbers():
    numeric = pd.DataFrame({"code": [30, 10]})
    encoder = TableEncoder().fit(numeric)
    assert_array_equal(encoder.transform(numeric.astype("category")), [[30], [10]])


def test_lists_without_pandas():
    script = """
import sys
class PandasBlocker:
    def find_spec(self, name, path, target=None):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, PandasBlocker())
from apm.preprocessing.table_encoder import TableEncoder
print(TableEncoder().fit_transform([["b", 10], ["a", 9], [float("nan"), 2]]).tolist())
print(TableEncoder().fit_transform([["b", None], [None, 9]]).tolist())
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.splitlines() == [
        "[[1.0, 10.0], [0.0, 9.0], [nan, 2.0]]",
        "[[0.0, nan], [nan, 9.0]]",
    ]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, np.inf], "'bad' of X contains infinity"),
        ([1, -1e300], "'bad' of X .* too large"),
        ([1, "?"], "'bad' of X mixes text"),
        ([1, {}], "'bad' of X"),
        (["a", []], "'bad' of X"),
        ([1, 1j], "Complex"),
    ],
)
def test_invalid_values_rejected(values, message):
    with pytest.raises((ValueError, TypeError), match=message):
        TableEncoder().fit(pd.DataFrame({"good": [1, 2], "bad": values}))


@pytest.fixture
def named_frame():
    return pd.DataFrame({"a": [1.0], "b": [2.0]})


def test_feature_names_out(named_frame):
    assert TableEncoder().fit(named_frame).get_feature_names_out().tolist() == ["a", "b"]


def test_reordered_columns_rejected(named_frame):
    encoder = TableEncoder().fit(named_frame)
    with pytest.raises(ValueError, match="same order"):
        encoder.transform(named_frame[["b", "a"]])


@pytest.mark.parametrize(("value", "content_type"), [("2", "text"), (DATES[0], "dates")])
def test_changed_column_type_rejected(named_frame, value, content_type):
    encoder = TableEncoder().fit(named_frame)
    with pytest.raises(ValueError, match=f"'b' of X held numbers in fit, but now {content_type}"):
        encoder.transform(named_frame.assign(b=value))


def test_missing_feature_names_warn(named_frame):
    encoder = TableEncoder().fit(named_frame)
    with pytest.warns(UserWarning, match="feature names"):
        encoder.transform(named_frame.to_numpy())
