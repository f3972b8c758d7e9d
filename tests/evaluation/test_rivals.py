import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from apm import ForestClassifier
from apm.config.methods import EstimatorConfig
from apm.config.references import build_estimator
from apm.datasets.table import Table
from apm.engine.runs import make_method_inputs
from apm.errors import UserError
from apm.estimators.training_data import TrainingData
from apm.evaluation.estimator_method import fit_estimator
from apm.evaluation.inputs import MethodInputs
from apm.evaluation.method_spec import EstimatorSpec
from apm.evaluation.samplers import TableSampler
from apm.evaluation.splitters import HoldOut
from apm.studies.config import load_config
from apm.utils.tasks import Task

METHODS = dict(load_config({}).methods)
REGRESSORS = {name: config for name, config in METHODS.items() if config.regressor}
REGRESSORS["quantile-forest"] = METHODS.pop("quantile-forest")


def make_spec(config):
    pytest.importorskip(config.requires or "apm")
    return EstimatorSpec(names=("method",), config=config)


def predict_test_rows(config, inputs):
    (output,) = make_spec(config).create_method().fit_predict(inputs)
    return output.predictions


def fit_model(config, X, y, groups=None, duplicates="auto"):
    return fit_estimator(make_spec(config), TrainingData(X, y, None, groups), 0, duplicates).model


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
@pytest.mark.parametrize("name", METHODS)
def test_method_learns_reproducibly(name):
    """The training rows have missing values, an empty column and a rare class."""
    X, y = load_wine(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    X = X[order].astype(np.float32)
    y = y[order]
    X[::7, 1] = np.nan
    X[:130, 2] = np.nan
    y[:2] = 3
    inputs = MethodInputs(X[:130], y[:130], X[130:], seed=0)

    probabilities = predict_test_rows(METHODS[name], inputs)

    assert (probabilities.argmax(axis=1) == y[130:]).mean() > 0.85
    np.testing.assert_array_equal(probabilities, predict_test_rows(METHODS[name], inputs))


@pytest.mark.parametrize("name", REGRESSORS)
def test_regressor_learns_small_variation_of_large_target(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = 1e12 + X[:, 0] + 0.1 * rng.normal(size=300)
    X[::7, 1] = np.nan
    inputs = MethodInputs(X[:200], y[:200], X[200:], seed=0, task=Task.REGRESSION)
    predictions = predict_test_rows(REGRESSORS[name].resolve_task(inputs.task), inputs)
    assert np.std(predictions[:, 0] - y[200:]) < 0.6
    assert predictions.shape[1] == (20 if name.endswith(("market", "quantile-forest")) else 1)


@pytest.mark.parametrize("name", REGRESSORS)
def test_regressor_fits_constant_target(name):
    X = np.random.default_rng(0).normal(size=(40, 2))
    data = TrainingData(X, np.full(40, 2.5), None, task=Task.REGRESSION)
    fitted = fit_estimator(make_spec(REGRESSORS[name]), data, 0, "auto")
    np.testing.assert_allclose(fitted.model.predict(fitted.encode(X)), 2.5)


def test_classifier_is_refused_for_regression():
    data = TrainingData(np.eye(3), np.arange(3.0), None, task=Task.REGRESSION)
    with pytest.raises(UserError, match="CalibratedForest does not support regression"):
        fit_estimator(make_spec(METHODS["calibrated-forest"]), data, 0, "auto")


@pytest.mark.parametrize("name", ["linear", "boosting", "lightgbm"])
def test_rival_recognizes_categories(name):
    config = METHODS[name]
    pytest.importorskip(config.requires or "apm")
    codes = np.random.default_rng(0).integers(40, size=6000)
    X = pd.DataFrame({"category": pd.Categorical([f"{code:02}" for code in codes])})
    model = build_estimator(config.estimator, config.params).fit(X, codes % 2)
    assert model.score(X, codes % 2) == 1
    if name == "boosting":
        assert list(model.model_.is_categorical_) == [True]
    if name == "lightgbm":
        assert model.model_.dump_model()["tree_info"][0]["tree_structure"]["decision_type"] == "=="


@pytest.fixture(scope="module")
def boosting():
    """A clone with a parameter set, fitted with early stopping. Its last class has one row."""
    config = METHODS["boosting"]
    model = clone(build_estimator(config.estimator, {"max_depth": 2}))
    return model.fit(np.arange(200.0)[:, None], np.repeat([0, 1, 2], [100, 99, 1]))


def test_boosting_forwards_parameters(boosting):
    assert boosting.model_.max_depth == 2


def test_boosting_accepts_singleton_class(boosting):
    assert boosting.predict_proba(np.arange(200.0)[:, None]).shape == (200, 3)


def test_method_receives_training_groups():
    X, y = load_wine(return_X_y=True)
    table = Table(pd.DataFrame(X), pd.Categorical(y.astype(str)), groups=np.arange(len(y)) // 3)
    split = TableSampler("wine", 0, HoldOut("grouped", 0.25), "").draw_split(0, table)
    config = EstimatorConfig(estimator="apm.ForestClassifier")
    probabilities = predict_test_rows(config, make_method_inputs(split))
    forest = ForestClassifier(random_state=split.model_seed)
    forest.fit(X[split.train_indices], y[split.train_indices], groups=split.train_indices // 3)
    np.testing.assert_allclose(probabilities, forest.predict_proba(X[split.test_indices]))


RIVALS_WITH_INNER_SPLITS = [
    "boosting",
    "calibrated-forest",
    "chimeraboost",
    "lightgbm",
    "stacking",
    "tuned-forest",
]


@pytest.mark.parametrize("name", RIVALS_WITH_INNER_SPLITS)
@pytest.mark.parametrize("relation", ["groups", "duplicates"])
def test_inner_splits_respect_dependence(name, relation):
    """Labels are random by subject, so a rival that validates within subjects is overconfident."""
    rng = np.random.default_rng(0)
    subjects = rng.permutation(np.repeat(np.arange(300), 3))
    X = rng.normal(size=(300, 5))[subjects]
    y = rng.integers(2, size=300)[subjects]
    groups = None
    if relation == "groups":
        X += rng.normal(0, 0.01, X.shape)
        groups = subjects
    X_test = rng.normal(size=(500, 5))

    def compute_confidence(inputs):
        return np.abs(predict_test_rows(METHODS[name], inputs)[:, 1] - 0.5).mean()

    if name == "tuned-forest":  # Its four candidates are about equally confident.
        assert fit_model(METHODS[name], X, y, groups).model_.min_samples_leaf == 5
    else:
        grouped = compute_confidence(MethodInputs(X, y, X_test, 0, groups=groups))
        independent = compute_confidence(MethodInputs(X, y, X_test, 0, duplicates="independent"))
        assert grouped < 0.6 * independent


def test_calibrated_forest_multiclass():
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, train_size=600, random_state=0)
    rival = fit_model(METHODS["calibrated-forest"], X_train, y_train)
    sigmoid = CalibratedClassifierCV(RandomForestClassifier(random_state=0), cv=3, ensemble=False)
    sigmoid.fit(X_train, y_train)
    rival_loss = log_loss(y_test, rival.predict_proba(X_test))
    sigmoid_loss = log_loss(y_test, sigmoid.predict_proba(X_test))
    assert rival_loss < 0.9 * sigmoid_loss


@pytest.mark.parametrize(
    ("params", "expected"), [({}, "independent"), ({"duplicates": "auto"}, "auto")]
)
def test_params_override_duplicates(params, expected):
    config = EstimatorConfig(estimator="apm.ForestClassifier", params=params)
    model = fit_model(config, *load_wine(return_X_y=True), duplicates="independent")
    assert model.duplicates == expected


def test_lightgbm_accepts_aliases():
    X, y = load_wine(return_X_y=True)
    config = METHODS["lightgbm"]
    aliased, named, default = (
        fit_model(config.model_copy(update={"params": params}), X, y).predict_proba(X)
        for params in (
            {"reg_lambda": 20, "n_estimators": 2000},
            {"lambda_l2": 20, "num_iterations": 2000},
            {},
        )
    )
    np.testing.assert_array_equal(aliased, named)
    assert not np.allclose(named, default)
