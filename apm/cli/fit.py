"""`apm fit`: fit one method on all of a user's table, and store it."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from apm.cli.config_overrides import get_file_source, make_fit_config
from apm.cli.messages import describe_table, describe_validation, print_notices
from apm.datasets.file_reading import read_file_source
from apm.datasets.leakage import annotate_leakage
from apm.datasets.metadata import ColumnRole, LeakType
from apm.datasets.sources import FileSource
from apm.datasets.table import Table
from apm.engine.workers.user_modules import enable_user_modules
from apm.errors import UserError
from apm.estimators.members import unwrap_model
from apm.estimators.training_data import TrainingData
from apm.evaluation.estimator_method import FittedEstimator, fit_estimator
from apm.evaluation.method_spec import EstimatorSpec, MethodSpec
from apm.evaluation.samplers import draw_model_seed
from apm.io.table_model import ClassificationTableModel, RegressionTableModel, TableModel
from apm.io.training_summary import TrainingSummary
from apm.persistence.model_file import is_model_file, write_model_file
from apm.report.leaks import format_leak_warnings
from apm.studies.config import Config
from apm.studies.experiments import resolve_methods
from apm.studies.paper.markets import ALL_MARKETS, MARKETS
from apm.utils.messages import format_count, format_error, suggest_name
from apm.utils.seeding import derive_seed
from apm.utils.tasks import Task


def run_command(options: Namespace) -> None:
    config, name = make_fit_config(options)
    method = _find_method(config, name)
    _check_destination(options.out)
    source = get_file_source(config)
    table = read_file_source(source)
    _print_table_notices(table, source)

    enable_user_modules(Path.cwd())
    spec = method.resolve_task(table.task).export_estimator(name, table.features.shape[1])
    try:
        fitted = _fit_all_rows(spec, table, source, config.seed, options.cores or -1)
    except Exception as error:
        raise UserError(f"The method {name} failed. {format_error(error)}") from error
    if duplicate_count := getattr(unwrap_model(fitted.model)[1], "n_duplicates_", 0):
        print_notices(
            f"Found {format_count(duplicate_count, 'duplicate row')}, and kept equal rows together "
            "in validation. If they are independent cases, run again with --copies ordinary."
        )

    pickled_classes = write_model_file(_make_table_model(name, fitted, table), options.out)
    if scores := describe_validation(unwrap_model(fitted.model)[1]):
        print_notices(f"Validation: {scores}.")
    print(f"Saved {name} as {options.out}.")
    if pickled_classes:
        print_notices("It is not all apm's own, so it holds a pickle: predict with --trusted.")


def _find_method(config: Config, name: str) -> MethodSpec:
    # Only the grid points and the paper's markets have other names than their entries.
    entry_name = ALL_MARKETS if name in MARKETS else name.partition("[")[0]
    if entry_name not in config.method_names:
        valid_names = [*MARKETS, *config.markets, *config.methods]
        raise UserError(f"There is no method {name!r}. {suggest_name(name, valid_names)}")
    specs = resolve_methods(config, [entry_name])
    specs_by_name = {spec_name: spec for spec in specs for spec_name in spec.names}
    if name not in specs_by_name:
        raise UserError(f"There is no method {name!r}. {suggest_name(name, specs_by_name)}")
    return specs_by_name[name]


def _check_destination(path: Path) -> None:
    """Fail before the fit if the model cannot be written. Only a model file may be replaced."""
    if path.exists() and not is_model_file(path):
        raise UserError(f"{path} exists, and is not a model. Choose another --out.")
    path.parent.mkdir(parents=True, exist_ok=True)


def _print_table_notices(table: Table, source: FileSource) -> None:
    """Warn of the same columns as `apm evaluate`. The model reports its own duplicate rows."""
    metadata = annotate_leakage(table, source).metadata
    assert metadata is not None
    column_leaks = [leak for leak in metadata.leaks if leak.type is not LeakType.DUPLICATE_ROWS]
    warnings = format_leak_warnings(
        replace(metadata, leaks=column_leaks), as_options=True, subject="its validation scores"
    )
    print_notices(*describe_table(metadata), *(f"Warning: {warning}" for warning in warnings))


def _fit_all_rows(
    spec: EstimatorSpec, table: Table, source: FileSource, seed: int, n_jobs: int
) -> FittedEstimator:
    rng = np.random.default_rng(derive_seed(seed, source.name))
    model_seed = draw_model_seed(rng)
    y = table.y  # Other libraries may accept only integer classes.
    if table.task is Task.CLASSIFICATION and spec.estimator_name.startswith(("apm.", "sklearn.")):
        y = np.asarray(table.labels, str)
    # The rows are shuffled, as in an evaluation.
    data = TrainingData(table.features, y, table.weights, table.groups, table.task)
    order = rng.permutation(len(y))
    times = None if table.times is None else table.times[order]
    return fit_estimator(
        spec, data.take(order), model_seed, source.duplicates, times=times, n_jobs=n_jobs
    )


def _make_table_model(method_name: str, fitted: FittedEstimator, table: Table) -> TableModel:
    assert table.schema is not None
    assert table.metadata is not None
    column_uses = tuple(
        column.type if column.role is ColumnRole.UNUSED else column.role.value
        for column in table.metadata.columns
        if column.role is not ColumnRole.FEATURE
    )
    is_regression = table.task is Task.REGRESSION
    class_counts = () if is_regression else tuple(np.bincount(table.y).tolist())
    summary = TrainingSummary(method_name, len(table.labels), class_counts, column_uses)
    arguments = (
        fitted.to_estimator(),
        fitted.feature_extractor,
        table.schema.to_json(),
        summary.to_json(),
    )
    if is_regression:
        return RegressionTableModel(*arguments)
    return ClassificationTableModel(*arguments, table.class_names)
