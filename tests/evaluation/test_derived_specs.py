"""The trials of a search, and the validation of `search` and `ensemble`."""

import numpy as np
import pytest
from scipy import stats

from apm.errors import UserError
from apm.evaluation.inputs import MethodInputs
from apm.evaluation.search_spaces import SEARCH_SPACES
from apm.studies.config import load_config
from apm.studies.experiments import resolve_methods, resolve_study_methods

SPACE = {
    "choice": ["a", None, [1, 2]],
    "rate": {"log_uniform": ["1e-3", 10]},
    "fraction": {"uniform": [0, 1]},
    "depth": {"int_uniform": [1, 4]},
}


def resolve(entry, name="tuned", **overrides):
    (spec,) = resolve_study_methods(load_config({"methods": {name: entry}, **overrides}), [name])
    return spec


def list_points(space, trials, **options):
    entry = {"estimator": "a.Model", "search": {"trials": trials, "space": space}}
    return [trial.config.params for trial in resolve(entry, **options).trials]


def test_trials_follow_distributions():
    points = list_points(SPACE, 600)
    values = {key: [point[key] for point in points] for key in SPACE}
    assert stats.kstest(values["fraction"], "uniform").pvalue > 0.01
    assert stats.kstest(values["rate"], stats.loguniform(1e-3, 10).cdf).pvalue > 0.01
    assert set(values["depth"]) == {1, 2, 3, 4}
    assert stats.chisquare(np.bincount(values["depth"])[1:]).pvalue > 0.01
    assert {repr(value) for value in values["choice"]} == {"'a'", "None", "[1, 2]"}


def test_more_trials_keep_earlier_ones():
    assert list_points(SPACE, 12)[:5] == list_points(SPACE, 5)


def test_trials_ignore_name_and_key_order():
    reordered = list_points(dict(reversed(SPACE.items())), 5, name="other")
    assert repr(reordered) == repr(list_points(SPACE, 5))


def test_seed_changes_trials():
    assert list_points(SPACE, 5, seed=1) != list_points(SPACE, 5)


def test_small_space_is_exhausted():
    points = list_points({"a": [1, 2], "b": {"int_uniform": [0, 2]}}, 50)
    assert sorted(tuple(point.values()) for point in points) == [
        (a, b) for a in (1, 2) for b in (0, 1, 2)
    ]


def test_params_override_builtin_space():
    spec = resolve({"base": "forest", "params": {"criterion": "gini"}, "search": {"trials": 8}})
    assert {trial.config.params["criterion"] for trial in spec.trials} == {"gini"}
    assert len({trial.config.params["max_features"] for trial in spec.trials}) == 8


@pytest.mark.parametrize("path", SEARCH_SPACES)
def test_builtin_space_changes_predictions(path):
    module_name = path.split(".")[-2]
    is_optional = module_name.endswith(("boost", "gbm", "quantile_forest"))
    pytest.importorskip(module_name if is_optional else "apm")
    trials = resolve({"estimator": path, "search": {"trials": 2}}).trials
    (task,) = trials[0].check().tasks
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 4))
    y = X[:, 0] if task == "regression" else (X[:, 0] + rng.normal(size=150) > 0).astype(int)
    inputs = MethodInputs(X, y, X + 0.1, seed=0, task=task)
    first, second = (
        next(trial.create_method().fit_predict(inputs)).predictions for trial in trials
    )
    assert not np.allclose(first, second)


def make_search_entry(dimension):
    return {"estimator": "a.Model", "search": {"space": {"rate": dimension}}}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (make_search_entry({"uniform": [1, 0]}), "lower bound first"),
        (make_search_entry({"log_uniform": [0, 1]}), "positive bounds"),
        (make_search_entry({"int_uniform": [1, 2.5]}), "int_uniform.1: should be an integer"),
        (make_search_entry({"loguniform": [1, 2]}), "Did you mean 'log_uniform'"),
        (make_search_entry({"uniform": [0, 1], "log_uniform": [1, 2]}), "give one of"),
        (make_search_entry(3), "search.space.rate: should be a list"),
        ({"estimator": "a.Model", "search": {}}, "no built-in space for a.Model"),
        ({"base": "forest", "search": {}, "grid": {"a": [1]}}, "`grid` or `search`"),
        ({"base": "forrest"}, "Did you mean 'forest'"),
        ({"base": "tuned"}, "its own base"),
        ({"ensemble": {"members": ["forrest"]}}, "Did you mean 'forest'"),
        ({"ensemble": {"members": ["tuned"]}}, "is an ensemble"),
        ({"ensemble": {"members": ["forest"], "combiner": "mean", "eta": 0.1}}, "has no `eta`"),
        ({"ensemble": {"members": ["forest"]}, "estimator": "a.Model"}, "name 'estimator'"),
    ],
)
def test_invalid_entry_is_rejected(entry, message):
    with pytest.raises(UserError, match=message):
        resolve(entry)


def test_builtin_study_rejects_search():
    config = load_config({"methods": {"forest": {"search": {}}}})
    with pytest.raises(UserError, match="only a study under `studies`"):
        resolve_methods(config, ["forest"])
