"""Comparing results with the reference results, and updating those."""

import json
import math

import pandas as pd
import pytest

from apm.errors import UserError
from apm.studies.reference import update_reference, verify_results


def write_results(
    directory, errors=(3.0, 20.0), poker_hash="aa", eta=0.1, seconds=1.0, reverse_rows=False
):
    for name in ("tables", "figures"):
        (directory / name).mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame({"dataset": ["cancer", "poker"], "market": "CB", "error": errors})
    table = table.assign(fit_seconds=seconds, p_holm=sum(errors) / 100)
    table.sort_index(ascending=not reverse_rows).to_csv(
        directory / "tables/table1.csv", index=False
    )
    gaps = pd.DataFrame({"market": ["CB"], "table1_gap": sum(errors)})
    gaps.to_csv(directory / "tables/gaps.csv", index=False)
    data_hashes = {"cancer": {"c": "00"}, "poker": {"p": poker_hash}}
    (directory / "run.json").write_text(json.dumps({"config": {"eta": eta}, "data": data_hashes}))


@pytest.fixture
def reference_directory(tmp_path):
    write_results(tmp_path / "reference")
    return tmp_path / "reference"


@pytest.fixture
def verify_changes(tmp_path, reference_directory):
    def write_and_verify(**changes):
        write_results(tmp_path, **changes)
        verify_results(tmp_path, reference_directory)

    return write_and_verify


def test_timings_and_order_are_ignored(verify_changes, capsys):
    verify_changes(seconds=9.0, reverse_rows=True)
    assert "table1.csv: agrees (2 rows compared)" in capsys.readouterr().out


def test_difference_is_described(verify_changes, capsys):
    with pytest.raises(UserError, match=r"table1\.csv"):
        verify_changes(errors=(3.25, 20.0), eta=0.2)
    output = capsys.readouterr().out
    assert "config.eta: 0.2 here, 0.1 in the reference" in output
    assert (
        "error: 1 of 2 rows, by up to 0.25 (cancer CB: 3.25 here, 3.0 in the reference)" in output
    )


def test_changed_data_is_not_compared(verify_changes, capsys):
    verify_changes(errors=(3.0, 25.0), poker_hash="bb")
    output = capsys.readouterr().out
    assert "not comparable (data hashes differ): poker" in output
    assert "table1.csv: agrees (1 rows compared, 1 not comparable)" in output
    assert "gaps.csv: not comparable" in output


@pytest.mark.parametrize("error", [3.1, math.nan])
def test_unchanged_data_is_still_compared(verify_changes, error):
    with pytest.raises(UserError, match="differ"):
        verify_changes(errors=(error, 25.0), poker_hash="bb")


def test_missing_row_fails(verify_changes, reference_directory, capsys):
    gaps = pd.DataFrame({"market": ["CB", "LB"], "table1_gap": 23.0})
    gaps.to_csv(reference_directory / "tables/gaps.csv", index=False)
    with pytest.raises(UserError, match=r"gaps\.csv"):
        verify_changes()
    assert "rows on one side only: 1, such as LB" in capsys.readouterr().out


def test_missing_table_fails(verify_changes, reference_directory, capsys):
    (reference_directory / "tables/ranks.csv").write_text("market,rank\nCB,1\n")
    with pytest.raises(UserError, match=r"ranks\.csv"):
        verify_changes()
    assert "ranks.csv: MISSING" in capsys.readouterr().out


def test_no_finished_study_fails(tmp_path, reference_directory):
    with pytest.raises(UserError, match="No study is finished"):
        verify_results(tmp_path, reference_directory)


def test_no_comparable_row_fails(verify_changes, reference_directory):
    record = {"config": {}, "data": {"cancer": {"c": "other"}, "poker": {"p": "other"}}}
    (reference_directory / "run.json").write_text(json.dumps(record))
    with pytest.raises(UserError, match=r"Nothing in .* can be compared"):
        verify_changes()


def test_update_replaces_only_finished_studies(tmp_path, reference_directory):
    write_results(reference_directory / "compare")
    (reference_directory / "tables/old.csv").touch()
    write_results(tmp_path, errors=(1.0, 2.0))
    update_reference(tmp_path, reference_directory)
    assert list(pd.read_csv(reference_directory / "tables/table1.csv")["error"]) == [1, 2]
    assert not (reference_directory / "tables/old.csv").exists()
    assert list(pd.read_csv(reference_directory / "compare/tables/table1.csv")["error"]) == [3, 20]
