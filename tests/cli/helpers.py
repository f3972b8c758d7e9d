"""Calling the command in this process, and a table with decimal commas and day-first dates."""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from apm.cli.main import main


def _make_training_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": [f"{index:05}" for index in range(300)],
            "price": rng.integers(500, 9000, 300) / 1000,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(360, size=300), "D"),
            "town": rng.choice(["Bern", "Zürich", 'Old "A";\nB'], 300),
        }
    )
    conditions = [table["price"] > 5, table["day"].dt.month > 6, table["town"] == "Bern"]
    return table.assign(churned=np.where(np.sum(conditions, axis=0) > 1, "yes", "no"))


TRAINING_TABLE = _make_training_table()
NEW_ROWS = TRAINING_TABLE.drop(columns="churned")
_RENTS = 200 * NEW_ROWS["price"] + 300 * (NEW_ROWS["town"] == "Bern")
RENT_TABLE = NEW_ROWS.assign(rent=np.random.default_rng(1).normal(_RENTS, 90).round(2))


def format_csv(table, **overrides):
    defaults = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y", "float_format": "%.3f"}
    return table.to_csv(index=False, **defaults | overrides)


def run_apm(command_line):
    with patch.object(sys, "argv", ["apm", *command_line.split()]):
        main()


def predict_text(text, options="", model="model.apm"):
    Path("new.csv").write_text(text, encoding="utf-8")
    return predict_file("new.csv", options, model)


def predict_file(file_name, options="", model="model.apm"):
    run_apm(f"predict {model} {file_name} --out out.csv {options}")
    return pd.read_csv("out.csv", dtype={"id": str})
