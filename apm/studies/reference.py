"""Comparing a run's results with the committed reference results, and updating those."""

import json
import shutil
from collections.abc import Iterator, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from apm.errors import UserError
from apm.io.result_tables import read_tables

_RELATIVE_TOLERANCE = 1e-6
_ABSOLUTE_TOLERANCE = 1e-12
_MAX_PRINTED_DIFFERENCES = 5

_RECORD_FILE_NAME = "run.json"
# Relative to both the results directory and the reference directory.
_STUDY_DIRECTORIES = (".", "offline", "compare", "ablation")
_KEY_COLUMNS = (
    "variant",
    "baseline",
    "dataset",
    "bayes_error",
    "claim",
    "method",
    "market",
    "metric",
)
_POOLED_TABLES = ("claims", "gaps", "ranks", "summary")  # Their rows aggregate over all data sets.


class _TableStatus(StrEnum):
    AGREES = "agrees"
    DIFFERS = "DIFFERS"
    NOT_COMPARED = "nothing to compare"


def verify_results(results: Path, reference: Path) -> None:
    """Print how each finished study differs from the reference. Fail if a comparable value does."""
    studies = [
        study
        for study in _STUDY_DIRECTORIES
        if _is_finished(results / study) and _is_finished(reference / study)
    ]
    if not studies:
        raise UserError(f"No study is finished in both {results} and {reference}. Run one first.")
    differing_paths = [
        path for study in studies for path in _compare_study(results / study, reference / study)
    ]
    if differing_paths:
        raise UserError(f"These differ from the reference: {', '.join(differing_paths)}.")
    print("Every comparable value agrees with the reference.")


def update_reference(results: Path, reference: Path) -> None:
    """Replace the reference's tables, figures and record of each study finished in `results`."""
    studies = [study for study in _STUDY_DIRECTORIES if _is_finished(results / study)]
    if not studies:
        raise UserError(f"{results} has no finished study.")
    for study in studies:
        source = results / study
        destination = reference / study
        # The figures of `offline` duplicate those of the paper's study.
        subdirectories = ["tables"] if study == "offline" else ["tables", "figures"]
        for subdirectory in subdirectories:
            shutil.rmtree(destination / subdirectory, ignore_errors=True)
            shutil.copytree(source / subdirectory, destination / subdirectory)
        shutil.copy(source / _RECORD_FILE_NAME, destination)
        print(f"Copied {source} to {destination}")


def _is_finished(study_directory: Path) -> bool:
    return (study_directory / _RECORD_FILE_NAME).exists()


def _read_record(study_directory: Path) -> dict[str, Any]:
    return json.loads((study_directory / _RECORD_FILE_NAME).read_text(encoding="utf-8"))


def _compare_study(study_directory: Path, reference_directory: Path) -> list[str]:
    """Print the comparison of one study, and return the paths of the tables that differ."""
    print(f"{study_directory} against {reference_directory}")
    actual_record = _read_record(study_directory)
    expected_record = _read_record(reference_directory)
    excluded_datasets = _compare_data_hashes(actual_record.pop("data"), expected_record.pop("data"))
    _compare_settings(actual_record, expected_record, excluded_datasets)

    actual_tables = read_tables(study_directory)
    expected_tables = read_tables(reference_directory)
    statuses = {}
    for name in sorted(actual_tables | expected_tables):
        if name not in expected_tables:
            print(f"  {name}.csv: not in the reference")
        elif name not in actual_tables:
            print(f"  {name}.csv: MISSING")
            statuses[name] = _TableStatus.DIFFERS
        elif excluded_datasets and name in _POOLED_TABLES:
            print(f"  {name}.csv: not comparable, since it pools the data sets")
        else:
            statuses[name] = _compare_tables(
                name, actual_tables[name], expected_tables[name], excluded_datasets
            )
    if all(status is _TableStatus.NOT_COMPARED for status in statuses.values()):
        raise UserError(f"Nothing in {study_directory} can be compared with {reference_directory}.")
    return [
        str(study_directory / "tables" / f"{name}.csv")
        for name, status in statuses.items()
        if status is _TableStatus.DIFFERS
    ]


def _compare_data_hashes(
    actual_hashes: Mapping[str, Mapping[str, str]], expected_hashes: Mapping[str, Mapping[str, str]]
) -> set[str]:
    """Print and return the data sets that differ. Hashes are by data set, and then by file."""
    actual = {name: sorted(hashes.values()) for name, hashes in actual_hashes.items()}
    expected = {name: sorted(hashes.values()) for name, hashes in expected_hashes.items()}
    names_by_reason = {
        "data hashes differ": [
            name for name in actual if name in expected and actual[name] != expected[name]
        ],
        "only in this run": [name for name in actual if name not in expected],
        "only in the reference": [name for name in expected if name not in actual],
    }
    for reason, names in names_by_reason.items():
        if names:
            print(f"  not comparable ({reason}): {', '.join(names)}")
    return {name for names in names_by_reason.values() for name in names}


def _compare_settings(
    actual_record: dict[str, Any], expected_record: dict[str, Any], excluded_datasets: set[str]
) -> None:
    """Remove `excluded_datasets` from both records, and print the remaining keys that differ."""
    for record in (actual_record, expected_record):
        for name in excluded_datasets:
            record["config"].get("datasets", {}).pop(name, None)
    actual = dict(_flatten_record(actual_record))
    expected = dict(_flatten_record(expected_record))
    for key in actual | expected:
        if actual.get(key) != expected.get(key):
            print(f"  {key}: {actual.get(key)} here, {expected.get(key)} in the reference")


def _flatten_record(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value that is not a mapping, with its dotted key."""
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield from _flatten_record(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _compare_tables(
    name: str, actual: pd.DataFrame, expected: pd.DataFrame, excluded_datasets: set[str]
) -> _TableStatus:
    """Print how two tables differ, and return the status."""
    excluded_count = actual["dataset"].isin(excluded_datasets).sum() if "dataset" in actual else 0
    actual = _select_comparable_cells(actual, excluded_datasets)
    expected = _select_comparable_cells(expected, excluded_datasets)
    differences = []
    for axis, actual_labels, expected_labels in (
        ("rows", actual.index, expected.index),
        ("columns", actual.columns, expected.columns),
    ):
        unmatched = actual_labels.symmetric_difference(expected_labels, sort=False)
        if len(unmatched):
            differences.append(f"{axis} on one side only: {len(unmatched)}, such as {unmatched[0]}")
    actual, expected = actual.align(expected, join="inner")
    for column in actual:
        if difference := _describe_column_difference(actual[column], expected[column]):
            differences.append(difference)

    if differences:
        status = _TableStatus.DIFFERS
    elif len(actual):
        status = _TableStatus.AGREES
    else:
        status = _TableStatus.NOT_COMPARED
    note = f", {excluded_count} not comparable" if excluded_count else ""
    print(f"  {name}.csv: {status} ({len(actual)} rows compared{note})")
    for difference in differences[:_MAX_PRINTED_DIFFERENCES]:
        print(f"    {difference}")
    if len(differences) > _MAX_PRINTED_DIFFERENCES:
        print(f"    and {len(differences) - _MAX_PRINTED_DIFFERENCES} more columns")
    return status


def _select_comparable_cells(table: pd.DataFrame, excluded_datasets: set[str]) -> pd.DataFrame:
    """Index `table` by its key columns, without timings or what depends on `excluded_datasets`."""
    table = table.drop(columns=table.filter(like="seconds").columns)
    if "metric" in table:
        table = table[~table["metric"].astype(str).str.contains("seconds")]
    if "dataset" in table and excluded_datasets:
        # Holm's adjustment of one data set's test depends on all the others.
        table = table.drop(columns=table.filter(like="holm").columns)
        table = table[~table["dataset"].isin(excluded_datasets)]
    key_columns = [column for column in _KEY_COLUMNS if column in table]
    if not key_columns:
        return table.rename(index="row {}".format)
    row_labels = [" ".join(map(str, row)) for row in table[key_columns].itertuples(index=False)]
    return table.drop(columns=key_columns).set_axis(row_labels)


def _describe_column_difference(actual: pd.Series, expected: pd.Series) -> str | None:
    """Describe how many rows differ, and the largest difference. Return None if none does."""
    if actual.dtype.kind in "if" and expected.dtype.kind in "if":
        is_different = ~np.isclose(
            actual, expected, rtol=_RELATIVE_TOLERANCE, atol=_ABSOLUTE_TOLERANCE, equal_nan=True
        )
        magnitudes = (actual - expected).abs()[is_different]
    else:
        is_different = (actual != expected) & (actual.notna() | expected.notna())
        magnitudes = pd.Series(np.nan, actual.index)[is_different]
    if magnitudes.empty:
        return None
    row = magnitudes.fillna(-1).idxmax()
    magnitude_text = "" if np.isnan(magnitudes[row]) else f", by up to {magnitudes[row]:.3g}"
    return (
        f"{actual.name}: {len(magnitudes)} of {len(actual)} rows{magnitude_text} "
        f"({row}: {actual[row]} here, {expected[row]} in the reference)"
    )
