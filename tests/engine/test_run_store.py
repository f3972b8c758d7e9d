"""The run store, with several writers and with damaged files."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apm.engine.records import OutputRecord, RunId, RunRecord, RunStatus
from apm.engine.run_store import RunPredictions, RunStore
from apm.evaluation.scoring import Scores

RUN_ID = RunId("a", 0)


def make_record(error_messages=None, **values):
    scores = Scores([], values, error_messages=error_messages or {})
    return RunRecord(RunStatus.OK, outputs=[OutputRecord(scores)])


def make_payload(*row_indices):
    labels = np.zeros(len(row_indices))
    probabilities = np.ones((1, len(row_indices), 1))
    return RunPredictions(np.array(row_indices), labels, probabilities, None, None).pack()


def read_row_indices(store, record):
    return RunPredictions.unpack(store.read_payload(record)).row_indices.tolist()


def add_rescored_record(store, rescored):
    """Store other scores for the fit that `store` already has."""
    stored = store.read_records({"a"})[RUN_ID]
    with store.open_writer() as writer:
        writer.add(RUN_ID, replace(stored, outputs=rescored.outputs))


@pytest.fixture
def store(tmp_path):
    """Two writers have stored a successful run between two failures of the same run."""
    store = RunStore(tmp_path)
    with store.open_writer() as first, store.open_writer() as second:
        first.add(RUN_ID, RunRecord(RunStatus.ERROR))
        second.add(RUN_ID, make_record(error=0.5), make_payload(0, 1, 2))
        first.add(RUN_ID, RunRecord(RunStatus.CRASHED))
        first.add(RunId("b", 0), make_record())
    return store


def test_reads_only_requested_groups(store):
    assert list(store.read_records({"a"})) == [RUN_ID]


def test_success_overrides_failures(store):
    record = store.read_records({"a"})[RUN_ID]
    assert record.outputs == make_record(error=0.5).outputs
    assert read_row_indices(store, record) == [0, 1, 2]


def test_later_metrics_are_merged(store):
    add_rescored_record(store, make_record(brier=0.1))
    record = store.read_records({"a"})[RUN_ID]
    assert record.outputs == make_record(error=0.5, brier=0.1).outputs
    assert read_row_indices(store, record) == [0, 1, 2]


def test_score_replaces_metric_error(store):
    add_rescored_record(store, make_record(error_messages={"custom": "MemoryError"}))
    add_rescored_record(store, make_record(custom=0.1))
    assert store.read_records({"a"})[RUN_ID].outputs == make_record(error=0.5, custom=0.1).outputs


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(suffix=st.sampled_from(["runs", "arrays"]), fraction=st.floats(0, 1))
def test_truncation_keeps_complete_runs(tmp_path_factory, suffix, fraction):
    store = RunStore(tmp_path_factory.mktemp("store"))
    with store.open_writer() as writer:
        for index in range(4):
            writer.add(RunId("a", index), make_record(error=index), make_payload(index))
    (path,) = store.directory.glob(f"*.{suffix}")
    content = path.read_bytes()
    path.write_bytes(content[: int(fraction * len(content))])
    records = store.read_records({"a"})
    assert abs(len(records) - 4 * fraction) <= 1
    for run_id, record in records.items():
        assert read_row_indices(store, record) == [run_id.repetition]
        assert record.outputs[0].scores.values["error"] == run_id.repetition


def test_damaged_predictions_are_skipped(tmp_path):
    store = RunStore(tmp_path)
    with store.open_writer() as writer:
        writer.add(RUN_ID, make_record(), make_payload(1))
    (path,) = store.directory.glob("*.arrays")
    path.write_bytes(bytes(path.stat().st_size))
    assert store.read_records({"a"}) == {}
