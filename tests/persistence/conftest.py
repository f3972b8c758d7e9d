import io
import json
import sys
from pathlib import Path
from types import ModuleType
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pytest

import apm


class ModelArchive:
    """The members of a model file, to edit and write to `path`."""

    def __init__(self, source_path, path):
        self.path = path
        with ZipFile(source_path) as archive:
            self.members = {name: archive.read(name) for name in archive.namelist()}
        self.index = json.loads(self.members.pop("model.json"))

    def find_entry(self, value, key="tag"):
        return next(entry for entry in self.index["entries"] if entry.get(key) == value)

    def read_arrays(self):
        names = [name for name in self.members if name.endswith(".npy")]
        return {name: np.load(io.BytesIO(self.members[name])) for name in names}

    def write(self, compression=ZIP_DEFLATED, arrays=None):
        members = self.members | {"model.json": json.dumps(self.index)}
        for name, array in (arrays or {}).items():
            stream = io.BytesIO()
            np.save(stream, array)
            members[name] = stream.getvalue()
        with ZipFile(self.path, "w", compression) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return self.path


@pytest.fixture
def model_path(tmp_path):
    return tmp_path / "model.apm"


@pytest.fixture
def open_archive(tmp_path):
    return lambda source_path: ModelArchive(source_path, tmp_path / "edited.apm")


@pytest.fixture(scope="session")
def training_data():
    """The features and labels on which the models in `released_0_1` were fitted."""
    X = pd.read_csv(Path(__file__).with_name("released_0_1") / "table.csv")
    return X, X.pop("label")


def make_estimators():
    members = [("a", apm.ForestClassifier(3)), ("b", apm.ForestClassifier(1))]
    return {
        "forest": apm.ForestClassifier(5),
        "market": apm.MarketClassifier(apm.ForestClassifier(3), nodes="all", betting="aggressive"),
        "auto": apm.AutoMarketClassifier(),
        "vote": apm.WeightedVoteClassifier(members),
    }


@pytest.fixture(scope="session", params=["forest", "market", "auto", "vote"])
def saved_model(request, training_data, tmp_path_factory):
    """A fitted estimator that holds only apm's classes, and the path of its model file."""
    model = make_estimators()[request.param]
    model.set_params(random_state=np.random.RandomState(0)).fit(*training_data)
    path = tmp_path_factory.mktemp("saved") / "model.apm"
    apm.save(model, path)
    return model, path


@pytest.fixture
def user_models(monkeypatch):
    """A user's module, which pickles in `released_0_2` refer to."""
    module = ModuleType("user_models")
    module.UserForest = type("UserForest", (apm.ForestClassifier,), {"__module__": "user_models"})
    module.is_positive = lambda X: np.asarray(X)[:, 0] > 0
    monkeypatch.setitem(sys.modules, "user_models", module)
    return module
