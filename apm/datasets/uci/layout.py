"""Read a downloaded data set according to the layout that its `UciSource` describes."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from unlzw3 import unlzw

from apm.datasets.metadata import ColumnInfo, ColumnRole
from apm.datasets.sources import DownloadOptions, UciSource
from apm.datasets.table import Table, make_metadata
from apm.datasets.uci.download import fetch_file
from apm.errors import UserError

_SEPARATORS = {"comma": ",", "blanks": r"\s+"}


def read_uci_source(source: UciSource, options: DownloadOptions) -> Table:
    """Download and read the files of `source`, and check the counts that it declares."""
    files = source.train + source.test
    file_frames = []
    for file in files:
        file_frame = _read_text_frame(fetch_file(source.name, file, source.zip, options), source)
        _check_count(source, f"rows in {file.path}", len(file_frame), file.rows)
        _check_count(source, f"columns in {file.path}", file_frame.shape[1], source.columns)
        file_frames.append(file_frame)
    frame = pd.concat(file_frames, ignore_index=True)

    category_orders = {index: item.order for item in source.categorical for index in item.columns}
    roles = dict.fromkeys(source.drop, ColumnRole.IGNORED) | {source.label: ColumnRole.TARGET}
    if unknown_indices := sorted({*category_orders, *roles} - set(frame)):
        raise UserError(
            f"The data set '{source.name}' has no column {unknown_indices[0]}; they count from 0."
        )
    category_orders.setdefault(source.label, None)

    feature_values = {}
    columns = []
    for index in frame:
        column = frame[index].astype("category")
        if index in category_orders:
            values = _order_categories(source, column, category_orders[index])
        else:
            values = _convert_if_numeric(column)
        name = f"column {index}"
        role = roles.get(index, ColumnRole.FEATURE)
        type_name = "category" if isinstance(values, pd.Categorical) else "number"
        columns.append(ColumnInfo(name, type_name, role))
        if role is ColumnRole.FEATURE:
            feature_values[name] = values
        elif role is ColumnRole.TARGET:
            labels = values
    _check_count(source, "missing labels", labels.isna().sum(), 0)
    _check_count(source, "classes", len(labels.categories), source.classes)

    features = pd.DataFrame(feature_values)
    train_row_count = sum(file.rows for file in source.train)
    file_hashes = {file.path: file.sha256 for file in files}
    return Table(
        features,
        labels,
        is_test=np.arange(len(frame)) >= train_row_count if source.test else None,
        metadata=make_metadata(source, features, labels, file_hashes=file_hashes, columns=columns),
    )


def _read_text_frame(path: Path, source: UciSource) -> pd.DataFrame:
    """Return the file's values as text, in columns that are numbered from 0."""
    content = unlzw(path) if path.suffix == ".Z" else path.read_bytes()
    if source.fold_case:
        content = content.lower()
    frame = pd.read_csv(
        io.BytesIO(content.replace(b",\n", b",")),  # A line that ends in a comma continues.
        sep=_SEPARATORS[source.separator],
        header=None,
        skiprows=source.skip_lines,
        skipinitialspace=True,
        dtype=str,
        na_values=["?"],
        keep_default_na=False,
    )
    if source.spell_out_last:
        letters = pd.DataFrame([list(word) for word in frame.pop(frame.columns[-1])])
        frame = pd.concat([frame, letters], axis="columns", ignore_index=True)
    return frame


def _convert_if_numeric(column: pd.Series) -> np.ndarray | pd.Categorical:
    try:
        return column.astype("float64").to_numpy()
    except ValueError:
        return column.array


def _order_categories(
    source: UciSource, column: pd.Series, order: list[str] | None
) -> pd.Categorical:
    categories = column.cat.categories
    if order and (unknown_categories := sorted(set(categories) - set(order))):
        raise UserError(
            f"Column {column.name} of the data set '{source.name}' contains "
            f"'{unknown_categories[0]}', which is not in its `order`."
        )
    return column.array.set_categories(order or sorted(categories))


def _check_count(source: UciSource, unit: str, actual: int, expected: int) -> None:
    if actual != expected:
        raise UserError(
            f"The data set '{source.name}' should have {expected} {unit}, but has {actual}."
        )
