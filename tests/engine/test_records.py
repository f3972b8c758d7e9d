"""The JSON of run records."""

import json
from pathlib import Path

import pytest

from apm.engine.records import (
    OutputRecord,
    PayloadLocation,
    RunRecord,
    RunStatus,
    decode_record,
    encode_record,
)
from apm.evaluation.scoring import Scores
from apm.utils.duration import Duration

TESTS_DIRECTORY = Path(__file__).parents[1]
SCORES = Scores(
    calibration_bins=[[2.0, 1.0], [0.5, 0.9], [1.0, 1.0]],
    values={"error@1": 0.1, "log_loss(0.01)@1": float("inf")},
    block_values={"error@1": [0.05, 0.15]},
    error_messages={"custom@ab": "KeyError: 'x'"},
)
FAILURE_STATUSES = [status for status in RunStatus if status is not RunStatus.OK]


def round_trip_record(record):
    return decode_record(json.loads(json.dumps(encode_record(record))))


def format_canonical_json(content):
    """Text is compared, since NaN does not equal itself."""
    return json.dumps(content, sort_keys=True)


@pytest.mark.parametrize("importances", [None, [], [0.0, 0.25]])
@pytest.mark.parametrize("location", [None, PayloadLocation("job.arrays", 0, 10, 123)])
def test_success_round_trip(importances, location):
    record = RunRecord(
        RunStatus.OK,
        seed=2**63 - 1,
        train_row_count=90,
        test_row_count=10,
        outputs=[
            OutputRecord(SCORES, Duration(0.0, 0.25), Duration(0.5, 0.75), importances),
            OutputRecord(SCORES),
        ],
        time_limit=1.5,
        predictions_mb=0,
        timestamp_ns=1_799_408_335_379_234_050,
        payload_location=location,
    )
    assert round_trip_record(record) == record


@pytest.mark.parametrize("status", FAILURE_STATUSES)
def test_failure_round_trip(status):
    record = RunRecord(status, "ValueError: größer\nthan 1", time_limit=2, timestamp_ns=1)
    decoded = round_trip_record(record)
    assert decoded == record
    assert decoded.status is status


@pytest.mark.parametrize("workspace", ["released_0_2/study", "studies/study_format_1"])
def test_released_lines_round_trip(workspace):
    (path,) = (TESTS_DIRECTORY / workspace).glob("resources/runs/v1/*.runs")
    contents = [json.loads(line.split(" ", 2)[2]) for line in path.read_text().splitlines()]
    assert contents
    encoded = [encode_record(decode_record(content)) for content in contents]
    assert format_canonical_json(encoded) == format_canonical_json(contents)


def test_unmeasurable_importances_are_null():
    record = RunRecord(RunStatus.OK, outputs=[OutputRecord(SCORES, importances=[])])
    assert encode_record(record)["outputs"][0]["importances"] is None


@pytest.mark.parametrize(
    "content",
    [
        None,
        [],
        {"fitted": 1},
        {"status": "ok"},
        {"status": "unknown", "fitted": 1},
        {"status": "ok", "fitted": 1, "outputs": [{}]},
        {"status": "ok", "fitted": 1, "arrays": ["job.arrays"]},
    ],
)
def test_invalid_record_rejected(content):
    with pytest.raises(ValueError, match=r"run record|RunStatus"):
        decode_record(content)
