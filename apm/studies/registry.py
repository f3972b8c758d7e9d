"""Every study that a config offers, by the name of its target."""

from apm.studies.ablation.definition import AblationStudy
from apm.studies.benchmark.definition import BenchmarkStudy
from apm.studies.compare.definition import CompareStudy
from apm.studies.config import Config
from apm.studies.evaluate.definition import EvaluateStudy
from apm.studies.paper.definition import PaperStudy
from apm.studies.study import Study

_BUILTIN_STUDIES: dict[str, type[Study]] = {
    "paper": PaperStudy,
    "offline": PaperStudy,
    "compare": CompareStudy,
    "ablation": AblationStudy,
    "evaluate": EvaluateStudy,
}


def list_study_names(config: Config) -> list[str]:
    return [*_BUILTIN_STUDIES, *config.studies]


def define_study(config: Config, name: str) -> Study:
    if name in _BUILTIN_STUDIES:
        return _BUILTIN_STUDIES[name](config, name)
    return BenchmarkStudy(config, name, config.studies[name], f"studies.{name}.")
