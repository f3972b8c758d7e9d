"""The copy of a study's runs in its results directory, and merging such a copy into a workspace."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from apm.engine.plan import PlannedGroup
from apm.engine.prediction_limit import select_smallest
from apm.engine.record_collection import PlanRecords
from apm.engine.records import PayloadLocation, RunId, RunRecord
from apm.engine.run_store import RunStore
from apm.evaluation.derived_specs import SearchSpec

_FILE_STEM = "results"


def export_runs(
    records: PlanRecords,
    source: RunStore,
    destination: RunStore,
    limit_mb: float,
    notify: Callable[[str], None],
) -> None:
    """Copy every finished run, with as many of their predictions as fit in `limit_mb`.

    The listed methods' test predictions come first, and then those that ensembles read.
    """
    main_groups = [planned for planned in records if planned.is_main_result]
    locations, _ = _select_payloads(records, main_groups, set(), limit_mb)
    remaining_mb = limit_mb - sum(location.size for location in locations) / 1e6
    other_locations, excluded_names = _select_payloads(records, records, locations, remaining_mb)
    locations |= other_locations
    if limit_mb and excluded_names:
        notify(
            f"Within `predictions_mb`, the results directory cannot hold all predictions on "
            f"{', '.join(excluded_names)}."
        )

    runs = {
        RunId(planned.group.key, repetition): record
        for planned, group_records in records.items()
        # A search's record is that of one of its trials.
        if planned.group and not isinstance(planned.method, SearchSpec)
        for repetition, record in enumerate(group_records)
        if record.is_ok
    }
    with destination.open_writer(_FILE_STEM) as writer:
        for run_id, record in runs.items():
            payload = source.read_payload(record) if record.payload_location in locations else None
            writer.add(run_id, replace(record, payload_location=None), payload)


def merge_runs(
    source: RunStore, group_keys: Iterable[str], destination: RunStore
) -> tuple[int, int]:
    """Copy the finished runs that `destination` lacks. Return the numbers copied and skipped."""
    keys = set(group_keys)
    runs = {run_id: item for run_id, item in source.read_records(keys).items() if item.is_ok}
    existing_records = destination.read_records(keys)
    copied_count = 0
    with destination.open_writer() as writer:
        for run_id, record in runs.items():
            existing = existing_records.get(run_id)
            if existing and existing.is_ok:
                if existing.payload_location or not record.payload_location:
                    continue
                record = replace(record, timestamp_ns=0)  # It must supersede the existing one.
            writer.add(run_id, replace(record, payload_location=None), source.read_payload(record))
            copied_count += 1
    return copied_count, len(runs) - copied_count


def _select_payloads(
    records: PlanRecords,
    groups: Iterable[PlannedGroup],
    selected_locations: set[PayloadLocation],
    limit_mb: float,
) -> tuple[set[PayloadLocation], list[str]]:
    """Return further payloads, of whole data sets. Also return the data sets that do not fit."""
    by_dataset: dict[str, set[PayloadLocation]] = defaultdict(set)
    for planned in groups:
        by_dataset[planned.dataset.name] |= _get_locations(records[planned]) - selected_locations
    sizes_mb = {
        name: sum(location.size for location in locations) / 1e6
        for name, locations in by_dataset.items()
    }
    names = select_smallest(sizes_mb, limit_mb)
    locations = {location for name in names for location in by_dataset[name]}
    return locations, [name for name in by_dataset if name not in names]


def _get_locations(records: Iterable[RunRecord]) -> set[PayloadLocation]:
    return {record.payload_location for record in records if record.payload_location}
