"""Drawing a run's rows from a table, a generator or Gaussian classes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from apm.datasets.sources import GaussianSource, GeneratorSource
from apm.datasets.table import Table
from apm.errors import UserError
from apm.evaluation.samplers import GaussianSampler, GeneratorSampler, TableSampler
from apm.evaluation.splitters import HoldOut

TABLE = Table(pd.DataFrame({"x": np.arange(80.0)}), pd.Categorical(["a", "b"] * 40))
SAMPLER = TableSampler("toy", 1, HoldOut("random", 0.25), table_digest="")


def test_split_is_reproducible():
    first = SAMPLER.draw_split(2, TABLE)
    second = SAMPLER.draw_split(2, TABLE)
    assert list(first.train_indices) == list(second.train_indices)


@pytest.mark.parametrize(
    ("fields", "repetition"), [({}, 1), ({"seed": 2}, 2), ({"dataset_name": "other"}, 2)]
)
def test_split_depends_on_identity(fields, repetition):
    split = SAMPLER.draw_split(2, TABLE)
    other = replace(SAMPLER, **fields).draw_split(repetition, TABLE)
    assert other.model_seed != split.model_seed
    assert set(other.test_indices) != set(split.test_indices)


def return_arrays(row_count, rng, arrays):
    return arrays


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ([np.ones((3, 1)), [0, 1, 0]], "must return 2 rows"),
        ([np.ones((2, 1)), ["a", "b"]], "class for each"),
        ([np.ones((2, 1)), [0, 1], [0.5, 0.5]], "row of probabilities"),
        ([np.ones((2, 1)), [1, 2], np.eye(2)], "number its classes"),
    ],
)
def test_invalid_generator_output(arrays, message):
    source = GeneratorSource(
        generator=f"{__name__}.return_arrays", params={"arrays": arrays}, train_rows=1, test_rows=1
    )
    with pytest.raises(UserError, match=message):
        GeneratorSampler(source, seed=0).draw_split(0)


def draw_gaussian_split(direction, bayes_error, test_row_count):
    source = GaussianSource(
        name="synthetic",
        bayes_errors=[bayes_error],
        dimensions=100,
        direction=direction,
        train_rows=200,
        test_rows=test_row_count,
    )
    return GaussianSampler(source, 1, bayes_error).draw_split(0)


@pytest.mark.parametrize("direction", ["angles", "sphere"])
@pytest.mark.parametrize("bayes_error", [0.1, 0.3, 0.5])
class TestGaussianSampler:
    def test_bayes_error(self, direction, bayes_error):
        split = draw_gaussian_split(direction, bayes_error, 20_000)
        expected = pytest.approx(bayes_error, abs=0.01)
        optimal_labels = split.true_probabilities[:, 1] > 0.5
        assert np.mean(optimal_labels != split.y[split.test_indices]) == expected
        assert split.true_probabilities.min(axis=1).mean() == expected

    def test_balanced_training_rows(self, direction, bayes_error):
        split = draw_gaussian_split(direction, bayes_error, 10)
        assert split.X[split.train_indices].shape == (200, 100)
        assert split.y[split.train_indices].sum() == 100
