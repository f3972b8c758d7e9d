"""The record of one run, and its JSON in the run store (format 1)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from apm.evaluation.scoring import Scores
from apm.utils.duration import Duration

_BINS_KEY = "bins"
_BLOCKS_SUFFIX = "/blocks"
# The JSON key of each plain field of `RunRecord`. A field that is None is omitted.
_RECORD_KEYS = {
    "error_message": "cause",
    "seed": "seed",
    "train_row_count": "train_rows",
    "test_row_count": "test_rows",
    "time_limit": "time_limit",
    "predictions_mb": "predictions_mb",
    "timestamp_ns": "fitted",
    "peak_memory_mb": "peak_memory_mb",
    "member_weights": "member_weights",
    "members_digest": "members",
}


class RunStatus(StrEnum):
    OK = "ok"
    ERROR = "error"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    UNREADABLE = "unreadable"  # The data set could not be read or split.


class RunId(NamedTuple):
    group_key: str
    repetition: int


class PayloadLocation(NamedTuple):
    file_name: str
    offset: int
    size: int
    checksum: int  # CRC-32


@dataclass
class OutputRecord:
    """The scores of one of a run's named methods."""

    scores: Scores
    fit_time: Duration | None = None  # None for the prior baseline, which is not fitted
    predict_time: Duration | None = None
    importances: list[float] | None = None  # None if not requested, and empty if not measurable
    threshold_counts: list[Any] | None = None  # of `count_predicted_positives`, for two classes


@dataclass
class RunRecord:
    status: RunStatus
    error_message: str | None = None
    seed: int | None = None
    train_row_count: int | None = None
    test_row_count: int | None = None
    outputs: list[OutputRecord] = field(default_factory=list)
    time_limit: float | None = None  # the study's settings when the run was fitted
    predictions_mb: float | None = None
    timestamp_ns: int = 0  # when it was first stored; it identifies the fit
    payload_location: PayloadLocation | None = None  # of the predictions, if they were stored
    peak_memory_mb: float | None = None
    # Of a search or an ensemble: each member's weight, or None if that member's run failed.
    member_weights: list[float | None] | None = None
    members_digest: str | None = None  # of an ensemble; it identifies the fits that it combined

    @property
    def is_ok(self) -> bool:
        return self.status is RunStatus.OK


class RunResult(NamedTuple):
    record: RunRecord
    payload: bytes | None = None  # the packed predictions
    hidden_imports: Sequence[str] = ()  # see `apm.engine.workers.import_check`


class CallResult(NamedTuple):
    """The result of another call in a worker than a run."""

    value: Any = None
    failure: RunRecord | None = None
    hidden_imports: Sequence[str] = ()
    is_module_missing: bool = False  # whether `failure` is a `ModuleNotFoundError`


def encode_record(record: RunRecord) -> dict[str, object]:
    content: dict[str, object] = {"status": record.status}
    for attribute, key in _RECORD_KEYS.items():
        if (value := getattr(record, attribute)) is not None:
            content[key] = value
    if record.outputs:
        content["outputs"] = list(map(_encode_output, record.outputs))
    if record.payload_location:
        content["arrays"] = record.payload_location
    return content


def decode_record(content: Any) -> RunRecord:
    """Raise a `ValueError` if `content` is not the JSON of a stored record."""
    try:
        record = RunRecord(
            RunStatus(content["status"]),
            outputs=list(map(_decode_output, content.get("outputs", []))),
            payload_location=PayloadLocation(*content["arrays"]) if "arrays" in content else None,
            **{attribute: content.get(key) for attribute, key in _RECORD_KEYS.items()},
        )
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"Invalid run record: {error!r}") from error
    if not isinstance(record.timestamp_ns, int):
        raise ValueError(f"A run record's `fitted` must be an integer; got {record.timestamp_ns}.")
    return record


def _encode_output(output: OutputRecord) -> dict[str, object]:
    scores = output.scores
    block_values = {key + _BLOCKS_SUFFIX: values for key, values in scores.block_values.items()}
    content: dict[str, object] = {
        "scores": {_BINS_KEY: scores.calibration_bins, **scores.values, **block_values},
        "faults": scores.error_messages,
    }
    for step, time in (("fit", output.fit_time), ("predict", output.predict_time)):
        content[f"{step}_seconds"] = time and time.cpu_seconds
        if time and not math.isnan(time.wall_seconds):
            content[f"{step}_wall_seconds"] = time.wall_seconds
    if output.importances is not None:
        content["importances"] = output.importances or None
    if output.threshold_counts is not None:
        content["threshold_counts"] = output.threshold_counts
    return content


def _decode_output(content: Any) -> OutputRecord:
    scores = Scores(content["scores"][_BINS_KEY], error_messages=content["faults"])
    for key, value in content["scores"].items():
        if key.endswith(_BLOCKS_SUFFIX):
            scores.block_values[key.removesuffix(_BLOCKS_SUFFIX)] = value
        elif key != _BINS_KEY:
            scores.values[key] = value
    output = OutputRecord(scores, _decode_time(content, "fit"), _decode_time(content, "predict"))
    if "importances" in content:  # JSON's null means that they were not measurable.
        output.importances = content["importances"] or []
    output.threshold_counts = content.get("threshold_counts")
    return output


def _decode_time(content: Any, step: str) -> Duration | None:
    cpu_seconds = content[f"{step}_seconds"]
    if cpu_seconds is None:
        return None
    return Duration(cpu_seconds, content.get(f"{step}_wall_seconds", math.nan))
