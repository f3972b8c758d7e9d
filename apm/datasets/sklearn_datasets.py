"""The data sets that are included in scikit-learn, and so need no download."""

import hashlib

import pandas as pd
from sklearn import datasets

from apm.datasets.metadata import ColumnInfo, ColumnRole
from apm.datasets.sources import SklearnSource
from apm.datasets.table import Labels, Table, describe_features, make_metadata


def read_sklearn_source(source: SklearnSource) -> Table:
    bunch = getattr(datasets, source.sklearn)()
    features = pd.DataFrame(bunch.data, columns=[str(name) for name in bunch.feature_names])
    labels: Labels
    if "target_names" in bunch:
        labels = pd.Categorical(bunch.target_names.astype(str)[bunch.target])
        target = ColumnInfo("class", "category", ColumnRole.TARGET)
    else:
        labels = bunch.target.astype(float)
        target = ColumnInfo("target", "number", ColumnRole.TARGET)
    # The files are private to scikit-learn, so the values are hashed instead.
    content = bunch.data.astype("<f8").tobytes() + bunch.target.astype("<i8").tobytes()
    metadata = make_metadata(
        source,
        features,
        labels,
        file_hashes={f"sklearn.datasets.{source.sklearn}": hashlib.sha256(content).hexdigest()},
        columns=[*describe_features(features), target],
    )
    return Table(features, labels, metadata=metadata)
