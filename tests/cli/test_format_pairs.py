"""A table gives the same predictions in every format, for training and for prediction."""

import datetime
from contextlib import chdir
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import apm
from tests.cli.helpers import run_apm

ROW_COUNT = 80
WORDS = ["red", "green", "größe", "old", "new", "tall", "shop", "barn,", 'the "inn"', "mill"]


def generate_table(seed):
    """Return typed columns of random scales, with missing values."""
    rng = np.random.default_rng(seed)

    def draw_integers(end):
        return rng.integers(end, size=ROW_COUNT)

    start = pd.Timestamp(int(rng.integers(1950, 2030)), 1, 1)
    table = pd.DataFrame(
        {
            "amount": (rng.normal(size=ROW_COUNT) * 10.0 ** rng.integers(4)).round(
                rng.integers(1, 4)
            ),
            "count": draw_integers(rng.integers(3, 40)),
            "rate": draw_integers(1000) / 1000,
            "flag": draw_integers(2) == 1,
            "zip": rng.choice(["01234", "00501", "99501"], ROW_COUNT),
            "town": rng.choice(["Bern", "Zürich", "São Paulo"], ROW_COUNT),
            "day": start + pd.to_timedelta(draw_integers(900), "D"),
            "created": start + pd.to_timedelta(draw_integers(10**7), "s"),
            "opens": [datetime.time(hour, 30) for hour in draw_integers(24)],
            "wait": pd.to_timedelta(draw_integers(200_000), "s"),
            "note": [" ".join(rng.choice(WORDS, 4)) for _ in range(ROW_COUNT)],
        }
    )
    for name in rng.choice(table.columns.drop("flag"), 5, replace=False):
        table[name] = table[name].mask(rng.random(ROW_COUNT) < 0.15)
    return table.assign(key=[f"K{row}" for row in range(ROW_COUNT)], y=draw_integers(3) * 5)


def write_european_csv(table, path):
    percentages = table["rate"].map(lambda rate: f"{rate * 100:.1f} %".replace(".", ","), "ignore")
    table.assign(rate=percentages).to_csv(
        path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S", na_rep="?"
    )


def write_workbook(table, path):
    workbook = openpyxl.Workbook()
    for row in [table.columns, *table.to_numpy(object)]:
        workbook.active.append([None if pd.isna(cell) else cell for cell in row])
    workbook.save(path)


def write_json_lines(table, path):
    waits = table["wait"].map(str, "ignore")
    table.assign(wait=waits).to_json(path, orient="records", lines=True, date_format="iso")


WRITERS = {
    "plain.csv": lambda table, path: table.to_csv(path, index=False),
    "european.csv": write_european_csv,
    "book.xlsx": write_workbook,
    "table.parquet": lambda table, path: table.to_parquet(path, index=False),
    "table.feather": lambda table, path: table.to_feather(path),
    "table.jsonl": write_json_lines,
}


@pytest.mark.parametrize("seed", range(3))
def test_all_format_pairs_agree(tmp_path, seed):
    table = generate_table(seed)
    # The new rows are the training rows in another order, so that none is out of range.
    new_rows = table.drop(columns="y").sample(frac=1, random_state=seed, ignore_index=True)
    results = {}
    with chdir(tmp_path):
        for name, write in WRITERS.items():
            write(table, Path(f"train-{name}"))
            write(new_rows, Path(f"new-{name}"))
        frames = {
            "pandas": new_rows,
            "read_csv": pd.read_csv("new-plain.csv"),
            "polars": pl.read_parquet("new-table.parquet"),
        }
        for training_name in WRITERS:
            run_apm(f"fit train-{training_name} --target y --method market --cores 1 --out m.apm")
            for name in WRITERS:
                run_apm(f"predict m.apm new-{name} --out out.parquet --cores 1")
                output = pd.read_parquet("out.parquet")
                assert output["key"].tolist() == new_rows["key"].tolist()
                results[training_name, name] = output[["p_0", "p_5", "p_10"]].to_numpy()
            model = apm.load("m.apm")
            assert model.classes_.tolist() == [0, 5, 10]
            for name, frame in frames.items():
                results[training_name, name] = model.predict_proba(frame)

    expected = results["table.parquet", "table.parquet"]
    assert len(np.unique(expected[:, 0])) > 10
    for pair, probabilities in results.items():
        assert_allclose(probabilities, expected, atol=1e-9, err_msg=str(pair))
