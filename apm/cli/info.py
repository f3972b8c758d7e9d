"""`apm info`: describe a stored model, without running any code that its file holds."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from apm.cli.messages import describe_validation
from apm.cli.model_loading import open_model_file
from apm.estimators.feature_extractor import FeatureExtractor
from apm.estimators.members import get_estimator_type
from apm.io.column_formats import CategoryFormat, DateFormat, NumberFormat
from apm.io.schema import FeatureSchema
from apm.io.table_model import ClassificationTableModel, TableModel
from apm.io.value_range import format_value
from apm.persistence.model_file import ModelFile
from apm.preprocessing.column_types import ColumnType
from apm.utils.messages import format_count, replace_control_characters
from apm.utils.tasks import Task

_MAX_LISTED_CLASSES = 10
_EXTRACTED_FEATURES: dict[str, str] = {
    ColumnType.DATE: "calendar features",
    ColumnType.TEXT: "n-gram features",
    ColumnType.NUMBER: "also as categories",
}


def run_command(options: Namespace) -> None:
    model_file = open_model_file(options.model, options.trusted, skips_pickles=True)
    _print_rows(list(_describe_model(model_file, options.model.stat().st_size)))
    model = model_file.model
    if isinstance(model, TableModel):
        print()
        _print_rows([("Column", "Type", "Details"), *_describe_columns(model)])
    elif hasattr(model, "feature_names_in_"):
        print()
        _print_rows([("Column",), *((str(name),) for name in model.feature_names_in_)])


def _describe_model(model_file: ModelFile, byte_count: int) -> Iterator[tuple[str, str]]:
    model = model_file.model
    is_table_model = isinstance(model, TableModel)
    estimator = model.estimator if is_table_model else model
    summary = model.summary_ if is_table_model else None
    class_name = (
        model_file.pickled_classes[-1]
        if estimator is None and model_file.pickled_classes
        else type(estimator).__name__
    )
    yield "Method", f"{summary.method} ({class_name})" if summary else class_name
    if is_table_model:
        yield "Target", model.schema_.target_column
    if _is_regressor(model):
        yield "Task", Task.REGRESSION
    else:
        yield "Classes", _describe_classes(model)
    yield "Training rows", f"{summary.row_count:,}" if summary else "not recorded"
    yield "Features", str(getattr(model, "n_features_in_", "unknown"))
    yield "Validation", describe_validation(estimator) or "not recorded; `apm evaluate` measures it"
    release = f", written by apm {model_file.release}" if model_file.release else ""
    yield "File", f"{byte_count:,} bytes{release}"
    for index, content in enumerate(_list_contents(model_file)):
        yield "" if index else "It holds", content


def _describe_classes(model: Any) -> str:
    if not isinstance(model, ClassificationTableModel):
        classes = list(map(str, getattr(model, "classes_", [])))
    elif model.summary_:
        counts = zip(model.class_names, model.summary_.class_counts, strict=False)
        classes = [f"{name} ({count:,})" for name, count in counts]
    else:
        classes = list(map(str, model.class_names))
    if len(classes) > _MAX_LISTED_CLASSES:
        classes[_MAX_LISTED_CLASSES:] = [f"and {len(classes) - _MAX_LISTED_CLASSES:,} more"]
    return ", ".join(classes) or "unknown"


def _is_regressor(model: Any) -> bool:
    return get_estimator_type(model) == Task.REGRESSION.estimator_type


def _list_contents(model_file: ModelFile) -> Iterator[str]:
    model = model_file.model
    is_regressor = _is_regressor(model)
    classes = "" if is_regressor else ", classes"
    yield f"fitted parameters, and the names of columns{classes} and categories"
    if isinstance(model, TableModel):
        if any(feature.value_range for feature in model.schema_.features):
            yield "the minimum and maximum of each number, date and duration"
        extracted_types = _get_extracted_types(model).values()
        if ColumnType.TEXT in extracted_types:
            yield "hashes of the free text's n-grams, but not the text"
        if ColumnType.NUMBER in extracted_types:
            statistic = "mean target" if is_regressor else "class frequencies"
            yield f"each value of the integers that are also categories, with its {statistic}"
        model = model.estimator
    if getattr(model, "weights", None) == "local-accuracy":
        yield "the features of its validation rows"
    pool_weights = getattr(model, "pool_weights_", {})
    if any(weight > 0 and name == "gaussian process" for (name, _), weight in pool_weights.items()):
        yield "the scaled features of all or a sample of its training rows, for a Gaussian process"
    if model_file.pickled_classes or model_file.release is None:
        yield "a pickle, which can hold anything and run any code: predict with --trusted"
    else:
        yield "no pickle, so opening it runs no code"


def _describe_columns(model: TableModel) -> Iterator[tuple[str, str, str]]:
    schema = model.schema_
    features = {feature.name: feature for feature in schema.features}
    extracted_types = _get_extracted_types(model)
    uses = iter(model.summary_.column_uses if model.summary_ else ())
    for name in schema.column_names:
        if feature := features.get(name):
            details = [
                *_list_details(feature),
                _EXTRACTED_FEATURES.get(extracted_types.get(name, "")),
            ]
            yield name, feature.column_type.value, "; ".join(filter(None, details))
        else:
            yield (
                name,
                next(uses, "target" if name == schema.target_column else ""),
                "not a feature",
            )


def _list_details(feature: FeatureSchema) -> Iterator[str | None]:
    if feature.value_range:
        yield " to ".join(
            format_value(feature.column_type, bound) for bound in feature.value_range[:2]
        )
    match feature.format:
        case NumberFormat(decimal_separator, unit):
            yield unit and f"written with {unit}"
            yield "decimal comma" if decimal_separator == "," else None
        case DateFormat(date_order, _, timezone):
            yield date_order
            yield timezone
        case CategoryFormat(categories):
            yield format_count(len(categories), "value")


def _get_extracted_types(model: TableModel) -> dict[str, str]:
    """Return, by name, the types of the columns from which features are extracted."""
    extractor: FeatureExtractor | None = model.feature_extractor or getattr(
        model.estimator, "feature_extractor_", None
    )
    types_by_index = extractor.column_types_ if extractor else {}
    return {model.feature_names_in_[index]: name for index, name in types_by_index.items()}


def _print_rows(rows: Sequence[Sequence[str]]) -> None:
    rows = [list(map(replace_control_characters, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
