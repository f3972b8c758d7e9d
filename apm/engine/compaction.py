"""Removing runs from the store, on a disk that may be nearly full.

A job's files are processed from their end. Each retained run is copied to a new file, and the old
files are truncated as soon as the copies are on disk. A kill or a full disk therefore loses no
run, and the extra space is about `_CHUNK_BYTES` or one run's predictions, whichever is larger.
"""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from apm.engine.records import RunId, RunRecord
from apm.engine.run_store import RunStore, RunWriter, StoredLine

_CHUNK_BYTES = 1 << 20


def compact_store(
    store: RunStore, repetition_counts: Mapping[str, int], dry_run: bool = False
) -> tuple[int, int]:
    """Drop all but each group's first repetitions. Return the numbers of runs kept and dropped."""
    retained = {
        run_id: record
        for run_id, record in store.read_records(repetition_counts).items()
        if run_id.repetition < repetition_counts[run_id.group_key]
    }
    all_run_ids: set[RunId] = set()
    current_paths = set()  # of the `.runs` files that have nothing to drop
    retained_line_counts = {}
    for path in store.directory.glob("*.runs"):
        lines = list(store.iter_lines(path))
        all_run_ids.update(line.run_id for line in lines)
        retained_line_counts[path] = sum(_is_retained(line, retained) for line in lines)
        if lines and retained_line_counts[path] == len(lines):
            current_paths.add(path)
    counts = len(retained), len(all_run_ids) - len(retained)
    if dry_run:
        return counts

    for path in store.directory.glob("*.arrays"):
        retained_line_counts.setdefault(path.with_suffix(".runs"), 0)
    compactor = _Compactor(store, retained)
    with store.open_writer() as writer:
        # Files with nothing to copy come first, and free space for the others.
        for path in sorted(retained_line_counts, key=retained_line_counts.__getitem__):
            if path not in current_paths:
                compactor.move_runs(path, writer)
    return counts


class _Compactor:
    def __init__(self, store: RunStore, retained: Mapping[RunId, RunRecord]) -> None:
        self._store = store
        self._unmoved = dict(retained)
        # By `.arrays` file name: the end offset and id of each retained payload, in file order.
        self._payload_ends: dict[str, list[tuple[int, RunId]]] = defaultdict(list)
        for run_id, record in retained.items():
            if record.payload_location:
                name, offset, size, _ = record.payload_location
                self._payload_ends[name].append((offset + size, run_id))
        for ends in self._payload_ends.values():
            ends.sort()

    def move_runs(self, runs_path: Path, writer: RunWriter) -> None:
        """Copy the retained runs of one job's files to `writer`, and delete those files."""
        arrays_path = runs_path.with_suffix(".arrays")
        lines = list(self._store.iter_lines(runs_path)) if runs_path.exists() else []
        runs_end = runs_path.stat().st_size if lines else 0
        copied_bytes = _CHUNK_BYTES  # so that a dropped tail is freed before the first copy
        for line in reversed(lines):
            if _is_retained(line, self._unmoved):
                if copied_bytes >= _CHUNK_BYTES:
                    writer.flush_to_disk()
                    os.truncate(runs_path, runs_end)
                    self._truncate_arrays(arrays_path)
                    copied_bytes = 0
                copied_bytes += runs_end - line.offset + self._move_run(line.run_id, writer)
            runs_end = line.offset
        for _, run_id in self._payload_ends[arrays_path.name]:
            if run_id in self._unmoved:  # Only another job's line refers to it.
                self._move_run(run_id, writer)
        writer.flush_to_disk()
        runs_path.unlink(missing_ok=True)
        arrays_path.unlink(missing_ok=True)

    def _move_run(self, run_id: RunId, writer: RunWriter) -> int:
        """Return the size of the predictions that were copied."""
        record = self._unmoved.pop(run_id)
        payload = self._store.read_payload(record)
        writer.add(run_id, replace(record, payload_location=None), payload)
        return len(payload or b"")

    def _truncate_arrays(self, path: Path) -> None:
        ends = self._payload_ends[path.name]
        while ends and ends[-1][1] not in self._unmoved:
            ends.pop()
        if path.exists():
            os.truncate(path, ends[-1][0] if ends else 0)


def _is_retained(line: StoredLine, retained: Mapping[RunId, RunRecord]) -> bool:
    """Return whether `line` records the same fit as the retained run with its id."""
    return (
        line.run_id in retained and retained[line.run_id].timestamp_ns == line.record.timestamp_ns
    )
