"""The whole paper's wall time, compared with only fitting and applying scikit-learn's forests."""

import json
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from hashlib import sha256
from itertools import islice, permutations
from multiprocessing import get_context
from pathlib import Path
from statistics import mean

import numpy as np
import pandas as pd

from apm.config.merging import merge_configs
from apm.config.model import RawConfig
from apm.datasets.sources import UciSource
from apm.evaluation.inputs import MethodInputs
from apm.studies.config import SYNTHETIC
from benchmarks.data import BenchmarkContext, encode_split
from benchmarks.peers import make_sklearn_forest
from benchmarks.timing import APM_COMMAND, print_table, time_process

CORE_COUNT = 2
POKER_TEST_ROW_COUNT = 1_000_000
# scikit-learn's time is extrapolated from these numbers of splits.
SYNTHETIC_SPLIT_COUNT = 100
REAL_SPLIT_COUNT = 2


def run(context: BenchmarkContext) -> None:
    with tempfile.TemporaryDirectory() as name:
        config_path = Path(name, "config.json")
        config_path.write_text(json.dumps(_make_full_size_config(context, Path(name, "mirror"))))
        directory = context.output_directory or Path(name, "run")
        directory.mkdir(exist_ok=True)
        options = ["--cores", str(CORE_COUNT), "--configfile", str(config_path)]
        # scikit-learn is timed before and after, since the machine's speed drifts.
        seconds_before = _estimate_sklearn_seconds(BenchmarkContext(config_path))
        command = [*APM_COMMAND, "run", *options]
        apm_seconds = time_process(command, directory, use_kernel_cache=False)
        seconds_after = _estimate_sklearn_seconds(BenchmarkContext(config_path))
    rows = [
        [f"The whole paper on {CORE_COUNT} cores, nothing compiled, seconds", apm_seconds],
        ["scikit-learn's forests alone, before it, seconds", seconds_before],
        ["The same, after it", seconds_after],
        ["scikit-learn / apm", mean([seconds_before, seconds_after]) / apm_seconds],
    ]
    print_table("The paper", ["What", "Measured"], rows)


def _make_full_size_config(context: BenchmarkContext, mirror_copy: Path) -> RawConfig:
    """If a mirror has only part of poker's test set, extend a copy by permuting the cards."""
    mirror = context.config.mirror
    if not mirror or not Path(mirror).is_dir():
        return context.config_overrides
    source = context.config.get_source("poker")
    assert isinstance(source, UciSource)
    (test_file,) = source.test
    if test_file.rows >= POKER_TEST_ROW_COUNT:
        return merge_configs(context.config_overrides, {"mirror": str(Path(mirror).absolute())})

    shutil.copytree(mirror, mirror_copy, copy_function=shutil.copyfile)
    path = mirror_copy / test_file.path
    content = _permute_hands(np.loadtxt(path, int, delimiter=","))
    path.write_bytes(content)
    file_entry = test_file.model_dump(exclude_unset=True) | {
        "rows": content.count(b"\n"),
        "sha256": sha256(content).hexdigest(),
    }
    poker = {"note": "tested on reordered hands, for timing only", "test": [file_entry]}
    overrides = {"mirror": str(mirror_copy), "datasets": {"poker": poker}}
    return merge_configs(context.config_overrides, overrides)


def _permute_hands(rows: np.ndarray) -> bytes:
    """Return a CSV of distinct rows. Each of `rows` has five (suit, rank) pairs and a label."""
    cards = rows[:, :10].reshape(-1, 5, 2)
    labels = rows[:, 10]
    orders = islice(permutations(range(5)), 0, None, 7)
    hands = np.vstack([np.c_[cards[:, order].reshape(-1, 10), labels] for order in orders])
    table = pd.DataFrame(hands).drop_duplicates().head(POKER_TEST_ROW_COUNT)
    return table.to_csv(header=False, index=False).encode()


def _estimate_sklearn_seconds(context: BenchmarkContext) -> float:
    """Keep all cores busy, as the workflow does, and assume perfect parallel scaling."""
    config = context.config
    jobs: list[tuple[MethodInputs, int, float]] = []
    for name in context.dataset_names:
        if name == SYNTHETIC:
            splits = context.draw_splits(name, SYNTHETIC_SPLIT_COUNT)
            run_count = config.synthetic.repetitions * config.synthetic.levels
            tree_count = config.synthetic.trees
        else:
            splits = context.draw_splits(name, REAL_SPLIT_COUNT)
            run_count = config.real.repetitions
            tree_count = config.real.trees
        jobs.extend((encode_split(split), tree_count, run_count / len(splits)) for split in splits)
    with ProcessPoolExecutor(CORE_COUNT, get_context("spawn")) as executor:
        return sum(executor.map(_time_sklearn_run, *zip(*jobs, strict=True))) / CORE_COUNT


def _time_sklearn_run(inputs: MethodInputs, tree_count: int, scale: float) -> float:
    """Return the seconds of one fit and prediction, multiplied by `scale`."""
    forest = make_sklearn_forest(tree_count, inputs.X_train.shape[1])
    start_time = time.perf_counter()
    forest.fit(inputs.X_train, inputs.y_train).predict_proba(inputs.X_test)
    return scale * (time.perf_counter() - start_time)
