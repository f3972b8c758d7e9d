import numpy as np
import pandas as pd
import pytest
from problems import make_noisy_data
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss

from apm import AutoMarketClassifier, column_importances


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("table_type", [np.asarray, pd.DataFrame, sparse.csr_array, "polars"])
def test_importances_match_reference_shuffle(table_type):
    model = LogisticRegression().fit(*make_noisy_data(1000, 0))
    X, y = make_noisy_data(4000, 1)
    if table_type == "polars":
        table_type = pytest.importorskip("polars").DataFrame
    importances = column_importances(model, table_type(X), y, random_state=0)
    original_loss = log_loss(y, model.predict_proba(X))
    for column, log_loss_added, standard_error in importances:
        column_index = int(str(column)[-1])
        shuffled_X = X.copy()
        np.random.default_rng(0).shuffle(shuffled_X[:, column_index])
        expected = log_loss(y, model.predict_proba(shuffled_X)) - original_loss
        assert log_loss_added == pytest.approx(expected, abs=5 * standard_error)
    assert importances[1].log_loss_added > 0.1
    assert importances[2].log_loss_added < 0.01


def make_text_data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": rng.random(600), "town": rng.choice(["Bern", "Oslo"], 600)})
    return X, np.where(X["town"] == "Bern", "yes", "no")


@pytest.fixture(scope="module")
def text_model():
    X, y = make_text_data()
    return AutoMarketClassifier(random_state=0).fit(X[:300], y[:300])


def test_ranks_text_column_by_name(text_model):
    X, y = make_text_data()
    town, noise = column_importances(text_model, X[300:], y[300:])
    assert (town.column, noise.column) == ("town", "noise")
    assert town.log_loss_added > 1
    assert noise.log_loss_added < 0.01


def test_input_is_not_modified(text_model):
    X, y = make_text_data()
    original_X = X.copy()
    column_importances(text_model, X, y)
    pd.testing.assert_frame_equal(X, original_X)


@pytest.mark.parametrize("scale", [1, 1e200])
def test_regression_importance_is_r2_lost(scale):
    """Shuffling a term of a linear model adds twice its variance to the squared error."""
    X = np.random.default_rng(0).normal(size=(2000, 3))
    y = X @ [1, 2, 0]
    model = LinearRegression().fit(X, y)
    model.coef_ *= scale
    importances = column_importances(model, X, scale * y, random_state=0)
    assert [item.column for item in importances] == [1, 0, 2]
    assert [item.r2_lost for item in importances] == pytest.approx([8 / 5, 2 / 5, 0], abs=0.1)
