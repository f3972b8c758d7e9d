"""Model files: a zip archive of `model.json` and arrays. Any release's pickles also load."""

import json
import pickle
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, is_zipfile

import numpy as np

from apm import __version__
from apm.estimators.base import TableEstimator
from apm.persistence.archive import MAX_DIMENSION, ArchiveReader
from apm.persistence.codec import Decoder, Encoder
from apm.persistence.migrations import Format1Decoder, load_pickle, upgrade_0_2_model_parts
from apm.persistence.registry import find_tag
from apm.utils.atomic_write import write_atomically
from apm.utils.tasks import Task

FILE_FORMAT = 2
INDEX_MEMBER = "model.json"
_TABLE_MODEL_TAGS = ("table_model", "regression_table_model")


@dataclass(frozen=True)
class ModelFile:
    model: Any
    release: str | None = None  # of apm, which wrote it; None for a plain pickle
    pickled_classes: Sequence[str] = ()  # the names of those that the archive holds


class ModelFileError(ValueError):
    """A model file cannot be loaded."""


class UntrustedError(ModelFileError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason}. If you trust the file, pass trusted=True.")
        self.reason = reason


def save(model: Any, path: str | PathLike[str]) -> None:
    """Store a model in a file that every later release opens, and that runs no code.

    Parts that are not apm's, such as a scikit-learn member or your own betting function, can only
    be pickled. The file then needs `trusted=True`, and those parts need their own packages.

    Parameters
    ----------
    model : estimator
    path : str or path
        A file that is there is replaced only once the new one is whole.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from apm import ForestClassifier, save
    >>> X, y = load_iris(return_X_y=True)
    >>> save(ForestClassifier().fit(X, y), "iris.apm")
    """
    if not hasattr(model, "fit"):
        raise TypeError(f"save takes a model and then a path; got {type(model).__name__} first.")
    write_model_file(model, Path(path))


def load(path: str | PathLike[str], *, trusted: bool = False) -> Any:
    """Open a model that `save`, `apm fit` or `pickle` stored, with this release or an earlier one.

    Parameters
    ----------
    path : str or path
    trusted : bool, default=False
        A pickle can run any code, so one is opened only if you vouch for the file.

    Returns
    -------
    estimator
        For a file of `apm fit`, a `TableModel`, which needs pandas and pyarrow.

    Raises
    ------
    ValueError
        If the file is damaged, past a size limit, newer than this release, or an untrusted pickle.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from apm import ForestClassifier, load, save
    >>> X, y = load_iris(return_X_y=True)
    >>> save(ForestClassifier().fit(X, y), "iris.apm")
    >>> load("iris.apm").predict(X[:1])
    array([0])
    """
    return read_model_file(Path(path), trusted).model


def write_model_file(model: Any, path: Path) -> list[str]:
    """Write `model` atomically. Return the names of the classes that had to be pickled."""
    with (
        write_atomically(path) as temporary_path,
        ZipFile(temporary_path, "w", ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        encoder = Encoder(archive.writestr)
        index = {
            "format": FILE_FORMAT,
            "release": __version__,
            "model": encoder.encode(model),
            "entries": encoder.entries,
        }
        archive.writestr(INDEX_MEMBER, json.dumps(index))
    return Decoder.list_pickled_classes(encoder.entries)


def read_model_file(path: Path, trusted: bool, *, skips_pickles: bool = False) -> ModelFile:
    """Read a model file or pickle of any release. Raise a `ModelFileError` if it is invalid.

    With `skips_pickles`, the pickles in an untrusted archive are no error, and become None.
    """
    content = path.read_bytes()
    try:
        if not content.startswith(pickle.PROTO):
            return _read_archive(ArchiveReader(content), path, trusted, skips_pickles)
        if not trusted:
            raise UntrustedError(f"{path} is a pickle, which can run any code")
        return ModelFile(load_pickle(content))
    except ModelFileError:
        raise
    except ImportError as error:
        raise ModelFileError(f"{path} needs code that cannot be imported: {error}") from error
    except Exception as error:  # A damaged file can raise any exception at any step.
        raise ModelFileError(f"{path} is damaged, or is not a model: {error}") from error


def is_model_file(path: Path) -> bool:
    """Return whether `path` is an archive with the index of a model file, in any format."""
    if not is_zipfile(path):
        return False
    try:
        index = json.loads(ArchiveReader(path.read_bytes()).read_bytes(INDEX_MEMBER))
    except Exception:  # A foreign or damaged archive can fail at any step.
        return False
    return isinstance(index, dict) and index.keys() >= {"format", "release", "entries"}


def _read_archive(
    archive: ArchiveReader, path: Path, trusted: bool, skips_pickles: bool
) -> ModelFile:
    index = json.loads(archive.read_bytes(INDEX_MEMBER))
    if index["format"] > FILE_FORMAT:
        raise ModelFileError(
            f"{path} was saved by apm {index['release']}, in a newer format. Upgrade apm."
        )
    is_format_1 = index["format"] == 1
    decoder_class = Format1Decoder if is_format_1 else Decoder
    pickled_classes = decoder_class.list_pickled_classes(index["entries"])
    if pickled_classes and not (trusted or skips_pickles):
        raise UntrustedError(
            f"{path} holds a pickled {pickled_classes[-1]}, which can run any code"
        )
    decoder = decoder_class(index["entries"], archive, opens_pickles=trusted)
    if is_format_1:
        model = upgrade_0_2_model_parts(decoder.decode(index["parts"]))
    else:
        model = decoder.decode(index["model"])
    estimator = model.estimator if find_tag(type(model)) in _TABLE_MODEL_TAGS else model
    if (
        not pickled_classes
        and isinstance(estimator, TableEstimator)
        and hasattr(estimator, "n_features_in_")
    ):
        _check_prediction(estimator)
    return ModelFile(model, str(index["release"]), pickled_classes)


def _check_prediction(model: TableEstimator) -> None:
    """Predict one row, so that parts which are inconsistent with each other fail at load time."""
    if model.n_features_in_ > MAX_DIMENSION:
        raise ValueError(
            f"it has {model.n_features_in_:,} features; the limit is {MAX_DIMENSION:,}"
        )
    row = np.full((1, model.n_features_in_), np.nan, np.float32)
    with warnings.catch_warnings(action="ignore"):
        if model.task is Task.REGRESSION:
            prediction = model.predict(row)
            expected_shape: tuple[int, ...] = (1,)
        else:
            prediction = model.predict_proba(row)
            expected_shape = (1, len(model.classes_))
    if prediction.shape != expected_shape or not np.isfinite(prediction).all():
        raise ValueError(f"it does not predict finite values of shape {expected_shape} for one row")
