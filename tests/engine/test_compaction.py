"""Dropping runs from the store loses no other run, and needs little space."""

import errno

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apm.engine.compaction import compact_store
from apm.engine.records import OutputRecord, RunId, RunRecord, RunStatus
from apm.engine.run_store import RunStore, RunWriter
from apm.evaluation.scoring import Scores

PAYLOAD_BYTES = 300_000


def make_record(**scores):
    return RunRecord(RunStatus.OK, outputs=[OutputRecord(Scores([], scores))])


def read_runs(store, group_keys):
    return {
        run_id: (record.outputs, store.read_payload(record))
        for run_id, record in store.read_records(group_keys).items()
    }


def get_store_size(store):
    return sum(path.stat().st_size for path in store.directory.iterdir())


@pytest.fixture
def store(tmp_path):
    """One job's files of 18 MB, in which the last run and most others are of the group `used`."""
    store = RunStore(tmp_path)
    rng = np.random.default_rng(0)
    with store.open_writer() as writer:
        for repetition in range(60):
            group_key = "used" if repetition % 10 else "unused"
            writer.add(
                RunId(group_key, repetition), make_record(error=0.5), rng.bytes(PAYLOAD_BYTES)
            )
    return store


def limit_disk_space(monkeypatch, store, capacity):
    append = RunWriter._append

    def append_within_capacity(writer, suffix, content):
        if get_store_size(store) + len(content) > capacity:
            raise OSError(errno.ENOSPC, "No space left on device")
        return append(writer, suffix, content)

    monkeypatch.setattr(RunWriter, "_append", append_within_capacity)


def test_nearly_full_disk(store, monkeypatch):
    expected = read_runs(store, {"used"})
    limit_disk_space(monkeypatch, store, get_store_size(store) + 1_500_000)
    assert compact_store(store, {"used": 60}) == (54, 6)
    assert read_runs(store, {"used", "unused"}) == expected
    assert get_store_size(store) < 55 * PAYLOAD_BYTES


def test_full_disk_loses_nothing(store, monkeypatch):
    expected = read_runs(store, {"used"})
    limit_disk_space(monkeypatch, store, get_store_size(store) + 400_000)
    with pytest.raises(OSError, match="No space"):
        compact_store(store, {"used": 60})
    assert read_runs(store, {"used"}) == expected
    monkeypatch.undo()
    compact_store(store, {"used": 60})
    assert read_runs(store, {"used", "unused"}) == expected


@settings(derandomize=True, deadline=None, database=None)
@given(
    additions=st.lists(
        st.tuples(st.integers(0, 2), st.sampled_from("ab"), st.integers(0, 2), st.integers(0, 2)),
        max_size=20,
    ),
    repetition_count=st.integers(0, 3),
)
def test_retained_runs_unchanged(tmp_path_factory, additions, repetition_count):
    store = RunStore(tmp_path_factory.mktemp("store"))
    with store.open_writer() as first, store.open_writer() as second, store.open_writer() as third:
        for index, (job, group_key, repetition, action) in enumerate(additions):
            writer = (first, second, third)[job]
            run_id = RunId(group_key, repetition)
            stored = store.read_records({group_key}).get(run_id)
            if action == 2 and stored:  # the same fit, scored on one more metric
                stored.outputs[0].scores.values[f"metric {index}"] = index
                writer.add(run_id, stored)
            else:
                payload = f"payload {index}".encode() if action else None
                writer.add(run_id, make_record(error=index), payload)
    runs = read_runs(store, {"a"})
    compact_store(store, {"a": repetition_count})
    expected = {run_id: run for run_id, run in runs.items() if run_id.repetition < repetition_count}
    assert read_runs(store, {"a", "b"}) == expected
