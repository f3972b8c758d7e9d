"""The registry agrees with the classes, and its tags and stored field names do not change."""

import ast
import inspect
import io
import pickle
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import apm
from apm.persistence.registry import REGISTRY, find_tag, get_fields

SNAPSHOT_PATH = Path(__file__).with_name("model_format_2.txt")
APM_TAGS = [tag for tag, stored in REGISTRY.items() if stored.path.startswith("apm.")]
SKLEARN_ATTRIBUTES = {
    "n_features_in_",
    "feature_names_in_",
    "_metadata_request",
    "_sklearn_output_config",
}
UPDATE_HINT = "Update its line in apm/persistence/registry.py, and keep the stored names."


def format_registry():
    lines = [
        " ".join([f"{tag}:", *sorted(REGISTRY[tag].attributes)])
        for tag in sorted(REGISTRY)
        if REGISTRY[tag].is_model_part
    ]
    return "\n".join(lines) + "\n"


def import_class(tag):
    stored = REGISTRY[tag]
    try:
        return stored.import_class()
    except (ImportError, AttributeError) as error:
        if isinstance(error, ModuleNotFoundError) and not error.name.startswith("apm"):
            pytest.skip(f"{error.name} is not installed")
        pytest.fail(f"The tag {tag!r} declares {stored.path}, which does not exist. {UPDATE_HINT}")


def list_instance_attributes(cls):
    """Return the fields of `cls`, and the attributes of `self` that its source assigns."""
    if issubclass(cls, tuple):
        return set(cls._fields)
    attributes = {field.name for field in fields(cls)} if is_dataclass(cls) else set()
    for base in cls.__mro__:
        if base.__module__.startswith("apm."):
            attributes |= {
                node.attr
                for node in ast.walk(ast.parse(inspect.getsource(base)))
                if isinstance(node, ast.Attribute)
                and isinstance(node.ctx, ast.Store)
                and ast.unparse(node.value) == "self"
            }
    return attributes


def list_apm_objects(model):
    """Return the apm objects that a model file of `model` would hold, also inside pickles."""
    objects = {}

    class Collector(pickle.Pickler):
        def persistent_id(self, value):
            if not type(value).__module__.startswith("apm."):
                return None
            if id(value) not in objects:
                objects[id(value)] = value
                if tag := find_tag(type(value)):
                    Collector(io.BytesIO()).dump(get_fields(tag, value))
            return "collected"

    Collector(io.BytesIO()).dump(model)
    return list(objects.values())


def select_positive_rows(X):
    return np.asarray(X["number"]) > 0


def make_members():
    tree = make_pipeline(apm.TableEncoder(), DecisionTreeClassifier(max_depth=2))
    return [("forest", apm.ForestClassifier(2)), ("tree", tree)]


def make_baseline(tag):
    return lambda X, y: import_class(tag)()


ESTIMATOR_FACTORIES = {
    "forest": lambda X, y: apm.ForestClassifier(2),
    "auto": lambda X, y: apm.AutoMarketClassifier(),
    "auto with members": lambda X, y: apm.AutoMarketClassifier(
        participants=["pairs", *make_members()], train_budgets=False
    ),
    "market": lambda X, y: apm.MarketClassifier(make_members(), betting="linear"),
    "frozen market": lambda X, y: apm.MarketClassifier(
        FrozenEstimator(apm.ForestClassifier(2).fit(X, y)), nodes="all", epochs=1
    ),
    "specialist market": lambda X, y: apm.MarketClassifier(
        [*make_members(), ("part", apm.Specialist(apm.ForestClassifier(2), select_positive_rows))],
        epochs=1,
    ),
    "local vote": lambda X, y: apm.WeightedVoteClassifier(make_members()),
    "majority vote": lambda X, y: apm.WeightedVoteClassifier(make_members(), weights="majority"),
    "boosting": make_baseline("boosting_baseline"),
    "leaf-linear": make_baseline("leaf_linear_baseline"),
    "lightgbm": make_baseline("lightgbm_baseline"),
    "stacking": make_baseline("stacking_baseline"),
}


def test_format_is_unchanged():
    assert format_registry() == SNAPSHOT_PATH.read_text(), (
        "The model file format changed. To rename an attribute, declare `stored_name=attribute`. "
        f"For a new tag or field, update {SNAPSHOT_PATH.name} and migrate the released formats."
    )


@pytest.mark.parametrize("tag", REGISTRY)
def test_declared_class_exists(tag):
    assert find_tag(import_class(tag)) == tag


@pytest.mark.parametrize("tag", APM_TAGS)
def test_declared_attributes_exist(tag):
    attributes = list_instance_attributes(import_class(tag)) | SKLEARN_ATTRIBUTES
    missing = set(REGISTRY[tag].attributes.values()) - attributes
    assert not missing, f"The class of {tag!r} has no attributes {sorted(missing)}. {UPDATE_HINT}"


@pytest.mark.parametrize("tag", [tag for tag in APM_TAGS if not REGISTRY[tag].uses_constructor])
def test_assigned_attributes_are_declared(tag):
    attributes = list_instance_attributes(import_class(tag))
    undeclared = attributes - set(REGISTRY[tag].attributes.values())
    assert not undeclared, f"The tag {tag!r} does not declare {sorted(undeclared)}. {UPDATE_HINT}"


@pytest.mark.parametrize("name", ESTIMATOR_FACTORIES)
def test_fitted_parts_are_declared(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "number": rng.normal(size=200),
            "large": 2**40 + np.arange(200),
            "shop": rng.integers(40, size=200).astype(str),
        }
    )
    y = (X["number"] + rng.normal(size=200) > 0).to_numpy(int)
    model = ESTIMATOR_FACTORIES[name](X, y).fit(X, y)
    model.predict_proba(X)  # It may set attributes too.
    for value in list_apm_objects(model):
        cls = type(value)
        tag = find_tag(cls)
        assert tag, f"{cls.__module__}.{cls.__name__} is not in apm/persistence/registry.py."
        assert REGISTRY[tag].is_model_part, f"The tag {tag!r} is declared only for pickles."
