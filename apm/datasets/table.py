"""`Table`, which every data set is read into, and its Parquet file."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from apm.datasets.metadata import (
    ColumnInfo,
    ColumnRole,
    DatasetMetadata,
    ExcludedRows,
    Leak,
    LeakType,
)
from apm.datasets.sources import DataSource, FileSource
from apm.preprocessing.column_types import ColumnType
from apm.preprocessing.columns import infer_value_type, is_categorical
from apm.utils.tasks import Task

if TYPE_CHECKING:
    from apm.io.schema import TableSchema

type Labels = pd.Categorical | np.ndarray

NEVER_TESTED = -1
# The stored name of each optional field with one value per row. The digest includes these names.
_STORED_NAMES = {
    "is_test": "is_test",
    "groups": "groups",
    "times": "times",
    "duplicate_group_ids": "originals",
    "weights": "weights",
}


@dataclass(frozen=True, eq=False)
class Table:
    """A data set, ready to be split.

    Attributes
    ----------
    features
        Columns of float64, datetime64, timedelta64 or free text (`str`), or categorical with
        string categories in coding order.
    labels
        The target of each row: a class, with string categories, or a finite float64 for
        regression. None is missing.
    is_test
        Which rows come from a fixed test file, if there is one.
    groups
        Integer codes of rows that must stay on one side of a split.
    times
        Numbers that sort the rows in time.
    metadata
        What reports say about the data set.
    folds
        Predefined splits, of shape (rows, repeats): each row's test fold, or `NEVER_TESTED`.
    duplicate_group_ids
        If duplicate rows were detected, the index of the first row in each row's duplicate group.
    weights
        Positive weights of the rows.
    identifiers
        Integer codes of the identifier and empty columns, by name. Not saved.
    schema
        For a user's file, how to parse more rows in the same way. Not saved.
    """

    features: pd.DataFrame
    labels: Labels
    is_test: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    metadata: DatasetMetadata | None = None
    folds: np.ndarray | None = None
    duplicate_group_ids: np.ndarray | None = None
    identifiers: dict[str, np.ndarray] = field(default_factory=dict)
    schema: TableSchema | None = None
    weights: np.ndarray | None = None

    @property
    def task(self) -> Task:
        return get_task(self.labels)

    @property
    def class_names(self) -> list[str]:
        """The classes in coding order. Regression has none."""
        return get_class_names(self.labels)

    @property
    def y(self) -> np.ndarray:
        """The targets as numbers: int64 indices into `class_names`, or the float64 values."""
        labels = self.labels
        return labels.codes.astype(np.int64) if isinstance(labels, pd.Categorical) else labels

    @property
    def about(self) -> dict[str, Any]:
        """`metadata` as a new dict of JSON values, with the keys that docs/data.md describes."""
        return _serialize_about(self.metadata) if self.metadata else {}

    def save(self, path: str | Path) -> None:
        """Write one Parquet file, from which `load` restores this table exactly."""
        arrays, coding = self._encode_arrays()
        file_metadata = {"coding": json.dumps(coding).encode()}
        if self.metadata:
            adapter = _get_metadata_adapter()
            # pydantic's JSON would reject a file name that is not valid UTF-8.
            content = adapter.dump_python(self.metadata, exclude_unset=True)
            file_metadata["metadata"] = json.dumps(content).encode()
        with Path(path).open("wb") as file:
            pq.write_table(pa.table(arrays, metadata=file_metadata), file)

    @classmethod
    def load(cls, path: str | Path | BinaryIO) -> Table:
        """Read a file that `save` wrote."""
        with pq.ParquetFile(path) as file:
            stored = file.read()
        coding = json.loads(stored.schema.metadata[b"coding"])
        arrays = {name: np.array(stored[name]) for name in stored.column_names}
        dtypes = coding.get("dtypes", {})
        features = {}
        for index, (name, categories) in enumerate(coding["features"]):
            features[name] = _decode_column(arrays[str(index)], categories, dtypes.get(str(index)))
        folds = [array for name, array in arrays.items() if name.startswith("folds")]
        metadata = None
        if metadata_json := stored.schema.metadata.get(b"metadata"):
            metadata = _get_metadata_adapter().validate_python(json.loads(metadata_json))
        row_arrays: dict[str, Any] = {
            name: arrays.get(stored_name) for name, stored_name in _STORED_NAMES.items()
        }
        return cls(
            features=pd.DataFrame(features, copy=False),
            labels=_decode_column(arrays["labels"], coding["classes"], None),
            metadata=metadata,
            folds=np.column_stack(folds) if folds else None,
            **row_arrays,
        )

    def compute_digest(self) -> str:
        """Hash everything that a run can depend on, which excludes `metadata`."""
        arrays, coding = self._encode_arrays()
        digest = hashlib.sha256(json.dumps([list(arrays), coding]).encode())
        for array in arrays.values():
            dtype = "<i8" if array.dtype.kind in "Mm" else "<f8"
            digest.update(np.ascontiguousarray(array.astype(dtype, copy=False)).data)
        return digest.hexdigest()

    def _encode_arrays(self) -> tuple[dict[str, np.ndarray], dict[str, object]]:
        """Return the numeric arrays to store, and the names and categories that decode them."""
        # Parquet keeps neither unused categories nor their order, so the codes are stored.
        # Features are stored by index, so that no name can collide with "labels".
        labels, classes = _encode_column(pd.Series(self.labels))
        arrays = {"labels": labels}
        features: list[tuple[object, list[str] | None]] = []
        dtypes = {}  # by index, where the array and the categories do not determine it
        for index, (name, column) in enumerate(self.features.items()):
            arrays[str(index)], categories = _encode_column(column)
            features.append((name, categories))
            if isinstance(column.dtype, pd.StringDtype | pd.DatetimeTZDtype):
                dtypes[str(index)] = str(column.dtype)
        for name, stored_name in _STORED_NAMES.items():
            if (array := getattr(self, name)) is not None:
                arrays[stored_name] = array
        if self.folds is not None:
            arrays |= {f"folds {repeat}": folds for repeat, folds in enumerate(self.folds.T)}
        coding = {"features": features, "classes": classes}
        return arrays, {**coding, **({"dtypes": dtypes} if dtypes else {})}


def get_task(labels: Labels) -> Task:
    return Task.CLASSIFICATION if isinstance(labels, pd.Categorical) else Task.REGRESSION


def get_class_names(labels: Labels) -> list[str]:
    return list(labels.categories) if isinstance(labels, pd.Categorical) else []


def _encode_column(column: pd.Series) -> tuple[np.ndarray, list[str] | None]:
    """Return numbers or times, or else codes and the strings that they stand for."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(), list(column.cat.categories)
    if isinstance(column.dtype, pd.StringDtype):
        codes, texts = column.factorize()
        return codes, texts.tolist()
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_convert(None)
    return column.to_numpy(), None


def _decode_column(values: np.ndarray, categories: list[str] | None, dtype: str | None) -> Any:
    if categories is None:
        return values if dtype is None else pd.array(values).tz_localize("UTC").astype(dtype)
    if dtype is None:
        return pd.Categorical.from_codes(values, categories)
    return pd.array(categories, dtype).take(values, allow_fill=True)


def make_metadata(
    source: DataSource,
    features: pd.DataFrame,
    labels: Labels,
    *,
    file_hashes: Mapping[str, str],
    columns: Sequence[ColumnInfo] | None = None,
    excluded_rows: Sequence[ExcludedRows] = (),
    target_column: str | None = None,
    reader_notes: Sequence[str] = (),
) -> DatasetMetadata:
    """Return a table's metadata, with the name and credit of `source`.

    `file_hashes` has the SHA-256 of each input. `columns` defaults to `describe_features`.
    """
    return DatasetMetadata(
        name=source.name,
        row_count=len(labels),
        feature_count=features.shape[1],
        class_count=len(get_class_names(labels)),
        task=get_task(labels),
        credit=source.credit,
        doi=source.doi,
        licence=source.licence,
        note=source.note,
        file_hashes=dict(file_hashes),
        columns=describe_features(features) if columns is None else list(columns),
        excluded_rows=list(excluded_rows),
        file_source=source if isinstance(source, FileSource) else None,
        target_column=target_column,
        reader_notes=list(reader_notes),
    )


def describe_features(features: pd.DataFrame) -> list[ColumnInfo]:
    """Describe each column's type according to its dtype."""
    return [
        ColumnInfo(
            str(name),
            (ColumnType.CATEGORY if is_categorical(column) else infer_value_type(column)).value,
            ColumnRole.FEATURE,
        )
        for name, column in features.items()
    ]


@cache
def _get_metadata_adapter() -> TypeAdapter[DatasetMetadata]:
    return TypeAdapter(DatasetMetadata)


def _serialize_about(metadata: DatasetMetadata) -> dict[str, Any]:
    about: dict[str, Any] = {
        "name": metadata.name,
        "rows": metadata.row_count,
        "features": metadata.feature_count,
        "task": metadata.task.value,
        "classes": metadata.class_count,
        "credit": metadata.credit,
        "doi": metadata.doi,
        "licence": metadata.licence,
        "note": metadata.note,
        "left_out": [
            {"reason": rows.reason, "rows": rows.row_count} for rows in metadata.excluded_rows
        ],
        "sha256": dict(metadata.file_hashes),
        "columns": [
            {"name": column.name, "type": column.type, "use": column.role.value}
            for column in metadata.columns
        ],
    }
    if source := metadata.file_source:
        about["notes"] = list(metadata.reader_notes)
        about["file"] = source.file
        about["target"] = metadata.target_column
        about["source"] = {key: value for key, value in source.to_raw().items() if key != "name"}
    if metadata.leaks:
        about["leaks"] = list(map(_serialize_leak, metadata.leaks))
    return about


def _serialize_leak(leak: Leak) -> dict[str, object]:
    if leak.type is LeakType.DUPLICATE_ROWS:
        return {"kind": leak.type.value, "rows": leak.row_count}
    return {"kind": leak.type.value, "column": leak.column}
