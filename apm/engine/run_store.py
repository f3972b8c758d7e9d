"""The append-only store of runs, which all studies in a workspace share.

Each job appends to two files of its own, so jobs need no lock, also on a network file system.
`NAME.runs` has a line for each run: its group's key, its repetition and its record in JSON.
`NAME.arrays` has the predictions that records point to. A truncated line, or one whose predictions
fail their checksum, is skipped, so that its run is fitted again.
"""

import io
import json
import os
import time
import uuid
import zlib
from collections.abc import Container, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from apm.engine.records import PayloadLocation, RunId, RunRecord, decode_record, encode_record
from apm.errors import UserError
from apm.utils.tasks import Task

_FORMAT_DIRECTORY_NAME = "v1"


class StoredLine(NamedTuple):
    run_id: RunId
    record: RunRecord
    offset: int  # in bytes, from the start of its `.runs` file


class RunPredictions(NamedTuple):
    row_indices: np.ndarray  # (test rows,)
    y: np.ndarray  # (test rows,): integer class indices, or float64 targets
    outputs: np.ndarray  # (methods, test rows, columns); see `apm.evaluation.scoring_inputs`
    true_probabilities: np.ndarray | None
    blocks: np.ndarray | None
    weights: np.ndarray | None = None

    @property
    def task(self) -> Task:
        return Task.REGRESSION if self.y.dtype.kind == "f" else Task.CLASSIFICATION

    def name_classes(self, classes: list[str] | None) -> list[str]:
        """Return `classes` or, for a generator, the numbers of the classes that this run drew."""
        return classes or list(map(str, range(self.outputs.shape[2])))

    def pack(self) -> bytes:
        if self.task is Task.REGRESSION:
            task_arrays = {"targets": self.y, "values": self.outputs}
        else:
            task_arrays = {"labels": self.y.astype(np.int32), "probabilities": self.outputs}
        arrays: dict[str, Any] = {
            "rows": self.row_indices.astype(np.int32),
            **task_arrays,
            "truth": self.true_probabilities,
            "blocks": self.blocks,
            "weights": self.weights,
        }
        buffer = io.BytesIO()
        np.savez(buffer, **{name: array for name, array in arrays.items() if array is not None})
        return buffer.getvalue()

    @classmethod
    def unpack(cls, payload: bytes) -> RunPredictions:
        arrays = dict(np.load(io.BytesIO(payload)))
        is_regression = "targets" in arrays
        return cls(
            arrays["rows"],
            arrays["targets"] if is_regression else arrays["labels"].astype(np.int64),
            arrays["values" if is_regression else "probabilities"].astype(np.float64, copy=False),
            arrays.get("truth"),
            arrays.get("blocks"),
            arrays.get("weights"),
        )


class RunStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.directory = root / _FORMAT_DIRECTORY_NAME

    def read_records(self, group_keys: Container[str]) -> dict[RunId, RunRecord]:
        """Return each run's latest successful record or, if it has none, its latest."""
        records: dict[RunId, RunRecord] = {}
        for run_id, record, _ in self.iter_all_lines(group_keys):
            if record.payload_location and self.read_payload(record) is None:
                continue
            current = records.setdefault(run_id, record)
            if _get_priority(record) > _get_priority(current):
                records[run_id] = record
            elif record.is_ok and _get_priority(record) == _get_priority(current):
                # The same fit, scored later on more metrics.
                for output, other in zip(current.outputs, record.outputs, strict=True):
                    output.scores.update(other.scores)
        return records

    def read_payload(self, record: RunRecord) -> bytes | None:
        """Return a run's packed predictions, or None if they were not stored or are damaged."""
        location = record.payload_location
        if location is None:
            return None
        with suppress(FileNotFoundError), (self.directory / location.file_name).open("rb") as file:
            file.seek(location.offset)
            payload = file.read(location.size)
            if zlib.crc32(payload) == location.checksum:
                return payload
        return None

    def read_predictions(self, record: RunRecord) -> RunPredictions:
        """`record` is one that `read_records` returned, with a `payload_location`."""
        payload = self.read_payload(record)
        if payload is None:
            raise UserError(f"The predictions in {self.directory} are damaged. Run again.")
        return RunPredictions.unpack(payload)

    def list_prediction_files(self, records: Iterable[RunRecord]) -> list[Path]:
        """Return the files that hold these records' predictions, and the lines that locate them."""
        locations = filter(None, (record.payload_location for record in records))
        arrays_paths = sorted({self.directory / location.file_name for location in locations})
        runs_paths = [path.with_suffix(".runs") for path in arrays_paths]
        return [*arrays_paths, *filter(Path.exists, runs_paths)]

    def open_writer(self, file_stem: str | None = None) -> RunWriter:
        """By default, the files get a unique name."""
        return RunWriter(self.directory / (file_stem or uuid.uuid4().hex))

    def list_hidden_imports(self, imports_id: str) -> list[str]:
        """Return the files that a method imported, although its source does not name them."""
        paths = sorted(self.directory.glob(f"{imports_id}.*.import"))
        return [path.read_text(encoding="utf-8") for path in paths]

    def record_hidden_import(self, imports_id: str, imported_path: str) -> None:
        path = self.directory / f"{imports_id}.{zlib.crc32(imported_path.encode()):x}.import"
        if not path.exists():
            self.directory.mkdir(parents=True, exist_ok=True)
            path.write_text(imported_path, encoding="utf-8")

    def iter_all_lines(self, group_keys: Container[str] | None = None) -> Iterator[StoredLine]:
        for path in sorted(self.directory.glob("*.runs")):
            yield from self.iter_lines(path, group_keys)

    def iter_lines(
        self, path: Path, group_keys: Container[str] | None = None
    ) -> Iterator[StoredLine]:
        """Yield the well-formed lines of a `.runs` file: all, or those of some groups."""
        offset = 0
        with path.open("rb") as file:
            for line in file:
                group_key, _, rest = line.decode("ascii", "replace").partition(" ")
                if group_keys is None or group_key in group_keys:
                    repetition, _, content = rest.partition(" ")
                    with suppress(ValueError):
                        run_id = RunId(group_key, int(repetition))
                        yield StoredLine(run_id, decode_record(json.loads(content)), offset)
                offset += len(line)


class RunWriter(AbstractContextManager):
    """Appends runs to a new pair of files."""

    def __init__(self, stem: Path) -> None:
        self._stem = stem
        self._files: dict[str, BinaryIO] = {}

    def add(self, run_id: RunId, record: RunRecord, payload: bytes | None = None) -> RunRecord:
        """Return the record as it was stored."""
        record = replace(record, timestamp_ns=record.timestamp_ns or time.time_ns())
        if payload:
            offset = self._append(".arrays", payload)
            record.payload_location = PayloadLocation(
                f"{self._stem.name}.arrays", offset, len(payload), zlib.crc32(payload)
            )
        line = f"{run_id.group_key} {run_id.repetition} {json.dumps(encode_record(record))}\n"
        self._append(".runs", line.encode())
        return record

    def flush_to_disk(self) -> None:
        for file in self._files.values():
            os.fsync(file.fileno())

    def __exit__(self, *_: object) -> None:
        try:
            self.flush_to_disk()
        finally:
            for file in self._files.values():
                file.close()

    def _append(self, suffix: str, content: bytes) -> int:
        """Return the offset at which `content` was written."""
        if suffix not in self._files:
            self._stem.parent.mkdir(parents=True, exist_ok=True)
            self._files[suffix] = self._stem.with_suffix(suffix).open("xb")
        file = self._files[suffix]
        file.write(content)
        file.flush()
        return file.tell() - len(content)


def _get_priority(record: RunRecord) -> tuple[bool, int]:
    return record.is_ok, record.timestamp_ns
