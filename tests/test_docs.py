"""The manual's examples run, and its reference is complete and current."""

import doctest
import json
import re
from pathlib import Path

import jsonschema
import pytest

from apm.config.merging import read_config_file
from apm.config.search import Distribution
from docs import make_reference

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCHEMA = json.loads((ROOT / "workflow/schemas/config.schema.json").read_text("utf-8"))


@pytest.fixture
def empty_directory(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib").use("agg")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
@pytest.mark.usefixtures("empty_directory")
def test_examples_run(page):
    Path("data").mkdir()  # The pages read this file as a user's own.
    rows = [f"{20 + row % 7},{('no', 'yes')[row % 2]},fine\n" for row in range(60)]
    Path("data/churn.csv").write_text("age,left,exit survey\n" + "".join(rows))
    text = page.read_text("utf-8")
    namespace = {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        padding = "\n" * text.count("\n", 0, example.start(1))  # Errors then give the page's line.
        exec(compile(padding + example[1], page, "exec"), namespace)


@pytest.mark.parametrize("name", ["api.md", "markets.md"])
@pytest.mark.usefixtures("empty_directory")
def test_doctest_output(name):
    text = (ROOT / "docs" / name).read_text("utf-8")
    for example in re.findall(r"(?ms)^```pycon\n(.*?)^```$", text):
        test = doctest.DocTestParser().get_doctest(example, {}, name, name, 0)
        assert not doctest.DocTestRunner(verbose=False).run(test).failed


def test_reference_is_current():
    for path, text in make_reference.generate_files().items():
        assert path.read_text("utf-8") == text, "Run docs/make_reference.py."


def test_public_names_have_examples():
    public_objects = make_reference.PUBLIC_OBJECTS
    missing = [path for path, item in public_objects.items() if ">>>" not in item.__doc__]
    # Only commands and functions create these.
    assert missing == [*(item.__name__ for item in make_reference.TABLE_MODELS), "StudyResults"]


def test_settings_page_lists_all_keys():
    text = (ROOT / "docs/settings.md").read_text("utf-8")
    key_paths = re.findall(r"(?m)^\| `(.*?)` \|.*\|.*\|$", text)  # A key's row has three cells.
    listed_keys = {key for path in key_paths for key in path.split(".")}
    sections = [SCHEMA, *SCHEMA["$defs"].values()]
    schema_keys = {key for section in sections for key in section.get("properties", {})}
    distribution_keys = set(Distribution.model_fields)  # The row of `search.space` has them.
    assert listed_keys - {"NAME"} == schema_keys - {"studies", "markets", *distribution_keys}


@pytest.mark.parametrize(
    "path", sorted((ROOT / "config").rglob("*.yaml")), ids=lambda path: path.name
)
def test_schema_accepts_shipped_config(path):
    jsonschema.validate(read_config_file(path), SCHEMA)


@pytest.mark.parametrize(
    "config", [{"real": {"tree": 5}}, {"eta": 5}, {"datasets": {"a": {"b": 1}}}]
)
def test_schema_rejects_invalid_config(config):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(config, SCHEMA)
