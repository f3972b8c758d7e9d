"""The whole config: its model, its defaults, and the checks between its sections."""

from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any

import yaml
from pydantic import (
    AfterValidator,
    Field,
    PositiveInt,
    SerializeAsAny,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from apm.config.builtin_studies import (
    AblationConfig,
    CompareConfig,
    EvaluateConfig,
    OfflineConfig,
    PaperConfig,
    TutorialConfig,
)
from apm.config.execution import DaskConfig
from apm.config.merging import (
    merge_configs,
    merge_method_entries,
    parse_exponent_notation,
    read_config_file,
)
from apm.config.methods import EnsembleConfig, MarketConfig, MethodConfig
from apm.config.model import Name, RawConfig, validate_config
from apm.config.studies import StudyConfig
from apm.datasets.sources import AnySource, DataSource, find_source_type
from apm.errors import UserError
from apm.evaluation.splitters import check_splits_config
from apm.studies.paper.markets import ALL_MARKETS, MARKETS
from apm.utils.messages import make_unknown_name_error
from apm.utils.paths import DATASETS_CONFIG_PATH, DEFAULT_CONFIG_PATH

SYNTHETIC = "synthetic"  # the data set name of the paper's generated problems
BASELINE_METHOD = "forest"  # of `compare` and `evaluate`
BASELINE_VARIANT = "reconstruction"  # of `ablation`: the config without any variant

# The workflow's other rules, and the other directories under results/.
_RESERVED_STUDY_NAMES = (
    *("all", "paper", "offline", "compare", "ablation", "evaluate", "plan", "score", "check"),
    *("verify", "update_reference", "reference", "scores", "figures", "tables"),
)
_VARIANT_KEYS = (*PaperConfig.model_fields, "datasets")


def _reserve_names(*names: str, prefix: str | tuple[()] = ()) -> AfterValidator:
    def check_name(name: str) -> str:
        if name in names or name.startswith(prefix):
            raise ValueError(f"the name {name!r} is taken. Choose another.")
        return name

    return AfterValidator(check_name)


_DatasetName = Annotated[Name, _reserve_names(SYNTHETIC)]
_MethodName = Annotated[Name, _reserve_names(ALL_MARKETS, *MARKETS)]
_StudyName = Annotated[Name, _reserve_names(*_RESERVED_STUDY_NAMES, prefix="report_")]


class Config(PaperConfig):
    """The workflow's config, after it has been merged over config/config.yaml."""

    seed: SerializeAsAny[int] = Field(
        description="With a data set's name and a repetition's number, determines the split and "
        "the model's seed"
    )
    mirror: str | None = Field(
        description="A directory or URL to [read the data files from]"
        "(data.md#downloads-and-mirror), instead of their own URLs"
    )
    runs_per_job: PositiveInt = Field(
        description="The maximum number of runs in one [cluster job](clusters.md#slurm), if "
        "`--jobs` allows that many jobs"
    )
    dask: DaskConfig
    datasets: dict[_DatasetName, AnySource]
    methods: dict[_MethodName, MethodConfig]
    markets: dict[_MethodName, MarketConfig]
    studies: dict[_StudyName, StudyConfig]
    offline: OfflineConfig
    tutorial: TutorialConfig
    compare: CompareConfig
    ablation: AblationConfig
    evaluate: EvaluateConfig

    @field_validator("seed", mode="wrap")
    @classmethod
    def _keep_seed_type(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        """Seeds are derived from its text, so converting `1e3` to 1000 would change the splits."""
        validate(value)
        return value

    @property
    def method_names(self) -> list[str]:
        """The names that a list of methods can hold."""
        return [ALL_MARKETS, *self.markets, *self.methods]

    def get_source(self, name: str) -> DataSource:
        return self.datasets[name].with_name(name)

    def apply_overrides(self, overrides: RawConfig, location: str = "") -> Config:
        """Return a copy with `overrides`, which stand at `location` in the user's config."""
        raw_config = merge_configs(self.model_dump(exclude_unset=True), overrides)
        return validate_config(Config.model_validate, raw_config, location)


def load_config(overrides: RawConfig, command_line: Iterable[str] = ()) -> Config:
    """Return the validated config. `command_line` has the `KEY=VALUE` of Snakemake's `--config`."""
    for argument in command_line:
        key, _, text = argument.partition("=")
        if text.lstrip().startswith("{"):  # Snakemake parses every value in it as a string.
            overrides = merge_configs(overrides, {key: yaml.safe_load(text)})
    return parse_config(merge_with_defaults(overrides))


def replace_entries(config: Config, section: str, entries: Mapping[str, RawConfig]) -> Config:
    """Return a copy in which `entries` are added to `datasets` or `methods`, or replace theirs."""
    raw_config = config.model_dump(exclude_unset=True)
    raw_config[section] |= entries
    return parse_config(raw_config)


def merge_with_defaults(overrides: RawConfig) -> RawConfig:
    defaults: Any = merge_configs(
        read_config_file(DEFAULT_CONFIG_PATH), read_config_file(DATASETS_CONFIG_PATH)
    )
    datasets = overrides.get("datasets")
    for name, entry in datasets.items() if isinstance(datasets, Mapping) else ():
        # An entry of another source type replaces the built-in data set, and is not merged with it.
        if find_source_type(entry) not in (None, find_source_type(defaults["datasets"].get(name))):
            defaults["datasets"].pop(name, None)
    overrides = parse_exponent_notation(overrides)
    merged: Any = merge_configs(defaults, overrides)
    methods = overrides.get("methods")
    for name, entry in methods.items() if isinstance(methods, Mapping) else ():
        if isinstance(entry, Mapping) and name in defaults["methods"]:
            merged["methods"][name] = merge_method_entries(defaults["methods"][name], entry)
    return merged


def parse_config(raw_config: RawConfig) -> Config:
    """Validate a complete config."""
    if isinstance(methods := raw_config.get("methods"), Mapping):
        entries = {name: _apply_base(methods, [name]) for name in methods}
        raw_config = {**raw_config, "methods": entries}
    return check_config(validate_config(Config.model_validate, raw_config))


def _apply_base(methods: Mapping[str, Any], names: list[str]) -> Any:
    """Merge the last name's raw entry over that of its `base`. The others are based on it."""
    entry = methods[names[-1]]
    if not (isinstance(entry, Mapping) and isinstance(base_name := entry.get("base"), str)):
        return entry
    location = f"methods.{names[-1]}.base"
    _check_names(location, [base_name], methods)
    if base_name in names:
        raise UserError(f"config: {location}: {base_name!r} would be its own base.")
    base = _apply_base(methods, [*names, base_name])
    if not isinstance(base, Mapping):
        return entry
    inherited = {key: value for key, value in base.items() if key != "label"}
    return merge_method_entries(inherited, entry)


def check_config(config: Config) -> Config:
    """Check the names by which its sections refer to each other, and return it."""
    if shared_names := sorted(config.markets.keys() & config.methods.keys()):
        raise UserError(f"config: {shared_names[0]!r} names both a market and a method.")
    for name, source in config.datasets.items():
        if source.name:
            raise UserError(f"config: datasets.{name} is named by its key; remove its `name`.")
    _check_ensembles(config)
    _check_builtin_studies(config)
    _check_variants(config)
    for name, section in config.studies.items():
        check_study_config(config, section, f"studies.{name}.")
    return config


def check_study_config(config: Config, section: StudyConfig, prefix: str) -> None:
    """`prefix` precedes the section's keys in error messages."""
    _check_names(f"{prefix}methods", section.methods, config.method_names)
    check_splits_config(section.splits, f"{prefix}splits")


def _check_ensembles(config: Config) -> None:
    ensembles = {
        name: method.ensemble
        for name, method in config.methods.items()
        if isinstance(method, EnsembleConfig)
    }
    for name, ensemble in ensembles.items():
        location = f"methods.{name}.ensemble.members"
        _check_names(location, ensemble.members, config.method_names)
        if nested_names := ensembles.keys() & ensemble.members:
            raise UserError(
                f"config: {location}: {min(nested_names)!r} is an ensemble, which has no "
                "validation predictions. List its members instead."
            )


def _check_builtin_studies(config: Config) -> None:
    dataset_lists: dict[str, Iterable[str]] = {
        "real.run": config.real.run,
        "offline.run": config.offline.run,
        "tutorial.dataset": filter(None, [config.tutorial.dataset]),
        "evaluate.dataset": filter(None, [config.evaluate.dataset]),
    }
    for location, names in dataset_lists.items():
        _check_names(location, names, config.datasets)
    method_lists = {
        "compare.methods": config.compare.methods,
        "compare.slow_methods": config.compare.slow_methods,
        "compare.synthetic_methods": config.compare.synthetic_methods,
        "evaluate.methods": config.evaluate.methods,
    }
    for location, names in method_lists.items():
        _check_names(location, names, config.method_names)
    for location in ("compare.methods", "evaluate.methods"):
        if BASELINE_METHOD not in method_lists[location]:
            raise UserError(f"config: {location} must include the baseline, {BASELINE_METHOD!r}.")


def _check_variants(config: Config) -> None:
    variants = config.ablation.variants
    if BASELINE_VARIANT in variants:
        raise UserError(f"config: ablation.variants: the name {BASELINE_VARIANT!r} is taken.")
    _check_names("ablation.run", config.ablation.run, variants)
    for name, variant in variants.items():
        location = f"ablation.variants.{name}.settings"
        _check_names(location, variant.settings, _VARIANT_KEYS)
        variant_config = config.apply_overrides(variant.settings, location)
        _check_names(f"{location}.real.run", variant_config.real.run, variant_config.datasets)


def _check_names(location: str, names: Iterable[str], valid_names: Collection[str]) -> None:
    for name in names:
        if name not in valid_names:
            raise make_unknown_name_error(name, location, valid_names)
