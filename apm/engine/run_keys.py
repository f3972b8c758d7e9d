"""The keys of runs and metrics in the run store.

A key hashes everything that determines a result, so a stored run is never stale. It holds no name
from apm's own code, unless the method consists of that code.
"""

from collections.abc import Iterable
from typing import NamedTuple

from apm.engine.code_fingerprint import CodeFingerprint, CodeIndex
from apm.evaluation.method_spec import MethodSpec
from apm.evaluation.metrics import Metric
from apm.evaluation.samplers import Sampler
from apm.utils.hashing import hash_json

# Increment this when a change to apm can change the result of another library's run: its split,
# seeds or encoded inputs, or a built-in metric. tests/engine/test_engine_version.py checks it.
ENGINE_VERSION = 2


def compute_settings_key(
    sampler: Sampler, generator_code: CodeFingerprint | None, method: MethodSpec, fold_count: int
) -> str:
    """Hash all that determines a group's runs, except for the method's code.

    The number of repetitions and the metrics are left out, so adding either refits nothing.
    """
    return hash_json(
        {
            "engine": ENGINE_VERSION,
            "data": sampler.to_key(),
            "data_code": generator_code and generator_code.digest,
            "method": method.to_key(),
            "validation_folds": fold_count,
        }
    )


class GroupKey(NamedTuple):
    """The parts are separate, so that runs can be found without their code being installed."""

    settings_key: str
    code_digest: str
    project_digest: str = ""  # see `CodeFingerprint`

    @classmethod
    def parse(cls, text: str) -> GroupKey:
        settings_key, _, digests = text.partition(".")
        code_digest, _, project_digest = digests.partition(".")
        return cls(settings_key, code_digest, project_digest)

    def __str__(self) -> str:
        return ".".join(filter(None, self))


def index_metrics(metrics: Iterable[Metric], code_index: CodeIndex) -> dict[str, Metric]:
    """Return the metrics by key. Of several with the same name, the last is used."""
    metrics_by_name = {metric.name: metric for metric in metrics}
    return {_compute_metric_key(metric, code_index): metric for metric in metrics_by_name.values()}


def _compute_metric_key(metric: Metric, code_index: CodeIndex) -> str:
    if metric.function is None:
        clip = "" if metric.clip is None else f"({metric.clip!r})"
        return f"{metric.name}{clip}@{ENGINE_VERSION}"
    code = code_index.compute_fingerprint([metric.function])
    return f"{metric.name}@{hash_json([ENGINE_VERSION, repr(metric.function), code.digest])}"
