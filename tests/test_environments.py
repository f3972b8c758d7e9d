import yaml
from packaging.requirements import Requirement

from apm.utils.paths import WORKFLOW_ROOT


def test_conda_pins_match_requirements():
    lines = (WORKFLOW_ROOT / "envs/requirements.txt").read_text().splitlines()
    requirements = [Requirement(line) for line in lines if line[:1].isalpha()]
    expected_pins = {f"{item.name}{item.specifier}" for item in requirements}
    environment = yaml.safe_load((WORKFLOW_ROOT / "envs/apm.yaml").read_text())
    assert set(environment["dependencies"][-1]["pip"]) - expected_pins == set()
