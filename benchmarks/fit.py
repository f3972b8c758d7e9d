"""The time to fit a forest on one core, compared with each peer."""

from collections.abc import Iterable, Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any

from apm import ForestClassifier
from benchmarks.data import BenchmarkContext, LabeledData, generate_data, iter_other_shapes
from benchmarks.peers import PEERS, compute_speedups
from benchmarks.timing import print_table, time_call

HEADER = ["Data", "apm", *PEERS, "scikit-learn / apm", "Fastest peer / apm"]


def run(context: BenchmarkContext) -> None:
    _warm_up()
    print_table("Fit of 50 trees, in ms", HEADER, _measure_fits(context.iter_training_sets(), 50))
    print_table(
        "Fit of 10 trees on other shapes, in ms", HEADER, _measure_fits(iter_other_shapes(), 10)
    )


def _warm_up() -> None:
    X, y = generate_data(300, 5)
    for features in (X, X.round()):
        ForestClassifier(2).fit(features, y)
    for make_forest in filter(None, PEERS.values()):
        make_forest(2, 5).fit(X, y)


def _measure_fits(
    datasets: Iterable[tuple[str, LabeledData]], tree_count: int
) -> Iterator[list[Any]]:
    speedups = []
    for name, (X, y) in datasets:
        apm_ms = 1e3 * time_call(partial(ForestClassifier(tree_count).fit, X, y))
        peer_ms = [
            1e3 * time_call(partial(make(tree_count, X.shape[1]).fit, X, y)) if make else None
            for make in PEERS.values()
        ]
        speedups.append(compute_speedups(apm_ms, peer_ms))
        yield [name, apm_ms, *peer_ms, *speedups[-1]]
    empty_cells = [""] * (1 + len(PEERS))
    yield ["Geometric mean", *empty_cells, *map(geometric_mean, zip(*speedups, strict=True))]
