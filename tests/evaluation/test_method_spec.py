from apm.config.methods import EstimatorConfig
from apm.evaluation.method_spec import expand_grid


def describe_method(**keys):
    return expand_grid("mine", EstimatorConfig(estimator="lab.Model", **keys))[0].describe()


def test_description_omits_directories(tmp_path):
    path = tmp_path / "weights.bin"
    path.touch()
    assert describe_method(params={"weights": str(path)}) == "lab.Model(weights=weights.bin)"


def test_description_redacts_secrets():
    assert describe_method(params={"api_key": "s3cr3t"}) == "lab.Model(api_key=REDACTED)"


def test_description_omits_grid_point():
    assert describe_method(params={"a": 1}, grid={"b": [2, 3]}) == "lab.Model(a=1)"
