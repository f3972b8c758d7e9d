"""What `apm evaluate` changes on a large table, so that it ends in reasonable time."""

from apm.datasets.metadata import DatasetMetadata
from apm.studies.config import BASELINE_METHOD, Config, replace_entries
from apm.utils.tasks import Task

FAST_FOREST = "apm.ForestClassifier"
_DEFAULT_FOREST = "sklearn.ensemble.RandomForestClassifier"
_MAX_DEFAULT_FOREST_ROWS = 200_000
_TARGET_TOTAL_ROW_COUNT = 500_000  # summed over the repetitions
_MIN_REPETITION_COUNT = 4  # With fewer, the t-test misses even clear differences.


def limit_repetition_count(config: Config, row_count: int) -> Config:
    """On a large table a run takes long, and the scores on its many test rows vary little."""
    max_count = max(_MIN_REPETITION_COUNT, _TARGET_TOTAL_ROW_COUNT // row_count)
    count = min(config.evaluate.repetitions, max_count)
    return config.apply_overrides({"evaluate": {"repetitions": count}})


def select_fast_baseline(config: Config, metadata: DatasetMetadata) -> Config:
    """A baseline that the user has changed stays."""
    if _is_large_classification(metadata) and _has_baseline(config, _DEFAULT_FOREST):
        return replace_entries(config, "methods", {BASELINE_METHOD: {"estimator": FAST_FOREST}})
    return config


def list_baseline_notes(config: Config, metadata: DatasetMetadata) -> list[str]:
    if not (_is_large_classification(metadata) and _has_baseline(config, FAST_FOREST)):
        return []
    return [
        f"On over {_MAX_DEFAULT_FOREST_ROWS:,} rows the forest is {FAST_FOREST}, since "
        "scikit-learn's would take longer than all the other methods together."
    ]


def _is_large_classification(metadata: DatasetMetadata) -> bool:
    """In regression, the default baseline is apm's forest at any size."""
    return metadata.task is Task.CLASSIFICATION and metadata.row_count > _MAX_DEFAULT_FOREST_ROWS


def _has_baseline(config: Config, import_path: str) -> bool:
    entry = config.methods[BASELINE_METHOD].model_dump(exclude_defaults=True, exclude={"regressor"})
    return entry == {"estimator": import_path}
