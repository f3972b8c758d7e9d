"""The benchmarks' inputs: the paper's data sets, and shapes that the kernels were not tuned on."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from apm import TableEncoder
from apm.config.merging import read_config_file
from apm.datasets.sources import DownloadOptions, GaussianSource, TableSource
from apm.engine.runs import make_method_inputs
from apm.evaluation.inputs import MethodInputs
from apm.evaluation.samplers import GaussianSampler, TableSampler, TrainTestSplit
from apm.evaluation.splitters import HoldOut, PredefinedSplit
from apm.studies.config import SYNTHETIC, load_config
from apm.studies.experiments import make_synthetic_experiment
from apm.utils.workspace import Workspace

LabeledData = tuple[np.ndarray, np.ndarray]  # X and y


class BenchmarkContext:
    """The command's options, and the data sets of the config that they select."""

    def __init__(
        self,
        config_path: Path | None,
        output_directory: Path | None = None,
        tables_directory: Path | None = None,
    ) -> None:
        self.config_overrides = read_config_file(config_path) if config_path else {}
        self.config = load_config(self.config_overrides)
        self.output_directory = output_directory
        self.tables_directory = tables_directory
        self.dataset_names = [SYNTHETIC, *self.config.real.run]

    def draw_splits(self, name: str, count: int) -> list[TrainTestSplit]:
        """Return `count` of the splits that the paper's study uses for a data set."""
        if name == SYNTHETIC:
            return self._draw_synthetic_splits(count)
        source = self.config.get_source(name)
        assert isinstance(source, TableSource)
        table = source.read(DownloadOptions(Workspace().downloads_directory, self.config.mirror))
        splitter = (
            HoldOut("random", self.config.real.test_fraction)
            if table.is_test is None
            else PredefinedSplit(fold_count=1, repeat_count=1, test_fraction=0)
        )
        sampler = TableSampler(name, self.config.seed, splitter, table_digest="")
        return [sampler.draw_split(repetition, table) for repetition in range(count)]

    def load_inputs(self, name: str) -> MethodInputs:
        return encode_split(self.draw_splits(name, 1)[0])

    def iter_training_sets(self) -> Iterator[tuple[str, LabeledData]]:
        for name in self.dataset_names:
            inputs = self.load_inputs(name)
            yield name, (inputs.X_train, inputs.y_train)

    def _draw_synthetic_splits(self, count: int) -> list[TrainTestSplit]:
        (source,) = make_synthetic_experiment(self.config, [], 1).sources
        assert isinstance(source, GaussianSource)
        samplers = [
            GaussianSampler(source, self.config.seed, error) for error in source.bayes_errors
        ]
        levels = np.random.default_rng(0).integers(len(samplers), size=count)
        return [samplers[level].draw_split(repetition) for repetition, level in enumerate(levels)]


def encode_split(split: TrainTestSplit) -> MethodInputs:
    """Return a split's rows as float32 arrays, which every peer accepts."""
    inputs = make_method_inputs(split)
    encoder = TableEncoder()
    X_train = encoder.fit_encode(inputs.X_train)
    return MethodInputs(X_train, inputs.y_train, encoder.encode(inputs.X_test), inputs.seed)


def generate_data(
    row_count: int, column_count: int, class_count: int = 2, seed: int = 0
) -> LabeledData:
    """Return distinct floats, with classes that depend noisily on the first four columns."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((row_count, column_count), dtype=np.float32)
    noise = 0.3 * rng.standard_normal(row_count)
    signal = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + noise
    return X, signal.argsort().argsort() * class_count // row_count


def iter_other_shapes() -> Iterator[tuple[str, LabeledData]]:
    yield "wide: 500 x 5,000", generate_data(500, 5000)
    yield "tall: 200,000 x 8", generate_data(200_000, 8)
    yield "many classes: 5,000 x 20, 200 classes", generate_data(5000, 20, 200)
    X, y = generate_data(20_000, 30)
    yield "distinct floats: 20,000 x 30", (X, y)
    yield "heavy ties: the same, rounded", (X.round(), y)
    is_missing = np.random.default_rng(1).random(X.shape) < 0.2
    X_missing = np.where(is_missing, np.float32(np.nan), X)
    yield "missing values: the same, 20% missing", (X_missing, y)
    yield "no signal: the same, labels shuffled", (X, np.random.default_rng(1).permutation(y))
    yield "rare class: the same, 2% positive", (X, y * (X[:, 4] > 1.75))
    X, y = generate_data(20_000, 300)
    yield "indicators: 20,000 x 300, 5% ones", ((X > 1.645).astype(np.float32), y)
