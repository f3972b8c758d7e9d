"""A run group: one method on the repetitions of one sampler. A run is one of those repetitions."""

from dataclasses import dataclass
from pathlib import Path

from apm.config.methods import DEFAULT_RESOURCES, ResourcesConfig
from apm.engine.code_fingerprint import CodeFingerprint
from apm.engine.records import RunRecord, RunStatus
from apm.evaluation.method_spec import MethodSpec
from apm.evaluation.metrics import Metric
from apm.evaluation.samplers import Sampler

# A batch of runs ends after this long, since an interruption loses its results.
BATCH_SECONDS = 0.2


@dataclass(frozen=True, kw_only=True)
class RunGroup:
    key: str  # see `apm.engine.run_keys`
    sampler: Sampler
    table_path: Path | None  # None for generated data
    method: MethodSpec
    code: CodeFingerprint  # of the method, the generator and the metrics
    repetition_count: int
    metrics: dict[str, Metric]  # by their keys in the store
    time_limit: float | None = None
    records_diagnostics: bool = False
    stores_predictions: bool = False
    predictions_mb: float = 0  # the study's limit, which decided `stores_predictions`
    requires_predictions: bool = False  # whether an ensemble or the report reads them
    # If it is not 0, a run predicts the split's training rows by this many inner folds.
    fold_count: int = 0
    resources: ResourcesConfig = DEFAULT_RESOURCES

    def get_metric_key(self, name: str) -> str:
        return next(key for key, metric in self.metrics.items() if metric.name == name)

    def requires_fit(self, record: RunRecord | None) -> bool:
        """Return whether a run has to be fitted, given its stored `record`."""
        if record is None:
            return True
        if record.status is RunStatus.TIMEOUT:
            return self.time_limit is None or self.time_limit > (record.time_limit or 0)
        if not record.is_ok:
            return True
        output = record.outputs[0]
        if self.records_diagnostics and output.importances is None:
            return True
        if record.payload_location:
            return False
        # Without stored predictions, only another fit can provide them, or a new metric's score.
        if self.requires_predictions:
            return True
        if self.stores_predictions and self.predictions_mb > (record.predictions_mb or 0):
            return True
        scored_keys = output.scores.values.keys() | output.scores.error_messages.keys()
        return not self.metrics.keys() <= scored_keys
