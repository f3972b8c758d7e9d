"""Resolving the config's names to methods, and the built-in studies' experiments."""

from collections.abc import Iterable, Sequence
from importlib.util import find_spec

from apm.config.methods import EnsembleConfig
from apm.config.studies import SplitsConfig
from apm.datasets.sources import DataSource, FileSource, GaussianSource
from apm.engine.study_spec import Experiment
from apm.evaluation.derived_specs import (
    DerivedSpec,
    EnsembleSpec,
    make_search_spec,
    make_study_only_error,
)
from apm.evaluation.method_spec import MethodSpec, expand_grid
from apm.studies.config import SYNTHETIC, Config
from apm.studies.paper.markets import ALL_MARKETS, make_extra_market_spec, make_paper_markets_spec


def resolve_methods(
    config: Config, names: Iterable[str], tree_count: int | None = None
) -> list[MethodSpec]:
    """Return the methods for a built-in study or `apm fit`, without those that are not installed.

    `tree_count` is the size of the markets' forest. By default it is `real.trees`.
    """
    specs = resolve_study_methods(config, names, tree_count)
    for spec in specs:
        if isinstance(spec, DerivedSpec):
            raise make_study_only_error(spec.title)
    return [spec for spec in specs if find_spec(spec.required_package or "apm")]


def resolve_study_methods(
    config: Config, names: Iterable[str], tree_count: int | None = None
) -> list[MethodSpec]:
    """Look up names among the config's markets and methods."""
    specs = [spec for name in names for spec in _resolve_name(config, name, tree_count)]
    return list({spec.names: spec for spec in specs}.values())


def _resolve_name(config: Config, name: str, tree_count: int | None) -> Sequence[MethodSpec]:
    tree_count = tree_count or config.real.trees
    if name == ALL_MARKETS:
        extra_markets = resolve_study_methods(config, config.markets, tree_count)
        return [make_paper_markets_spec(config, tree_count), *extra_markets]
    if name in config.markets:
        return [make_extra_market_spec(config, name, config.markets[name], tree_count)]
    method = config.methods[name]
    if isinstance(method, EnsembleConfig):
        sources = resolve_study_methods(config, method.ensemble.members, tree_count)
        return [EnsembleSpec(names=(name,), config=method.ensemble, sources=sources)]
    if method.search:
        return [make_search_spec(name, method, config.seed)]
    return expand_grid(name, method)


def make_table_experiment(
    config: Config,
    dataset_names: Iterable[str],
    methods: list[MethodSpec],
    repeats: int,
    *,
    test_fraction: float | None = None,
    large_repeats: int | None = None,
    variant: str | None = None,
) -> Experiment:
    """The built-in studies' protocol: hold-out splits, unless a data set has its own kind."""
    sources: list[DataSource] = list(map(config.get_source, dataset_names))
    for source in sources:
        if isinstance(source, FileSource):
            source.check_study_keys()
    splits = SplitsConfig(
        test_fraction=test_fraction or config.real.test_fraction,
        repeats=repeats,
        large_repeats=large_repeats,
    )
    return Experiment(sources, methods, splits, stratifies_only_files=True, variant=variant)


def make_synthetic_experiment(
    config: Config,
    method_names: Iterable[str],
    repeats: int,
    *,
    tree_count: int | None = None,
    variant: str | None = None,
) -> Experiment:
    """The problems of the paper's Figure 4."""
    section = config.synthetic
    levels = range(1, section.levels + 1)
    source = GaussianSource(
        name=SYNTHETIC,
        bayes_errors=[round(0.5 * level / section.levels, 10) for level in levels],
        dimensions=section.dimensions,
        direction=section.direction,
        train_rows=section.train_rows,
        test_rows=section.test_rows,
    )
    # The problems have no categories, so that setting must not change their runs' keys.
    ordinal_config = config.model_copy(update={"categories": "ordinal"})
    methods = resolve_methods(ordinal_config, method_names, tree_count or section.trees)
    return Experiment([source], methods, SplitsConfig(repeats=repeats), variant=variant)
