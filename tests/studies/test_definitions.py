"""From a config to the data sets, methods and splits of a study."""

from pathlib import Path

import pytest

from apm.errors import UserError
from apm.studies.config import load_config
from apm.studies.registry import define_study


def make_study_spec(section):
    section = {"datasets": ["iris"], "methods": ["forest"]} | section
    return define_study(load_config({"studies": {"s": section}}), "s").spec


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"datasets": ["irris"]}, "Did you mean 'iris'"),
        ({"datasets": ["a.csv"]}, "has no target"),
        ({"datasets": [{"file": "a.csv", "target": "y", "grup": "g"}]}, "Did you mean 'group'"),
        ({"datasets": ["iris", {"name": "iris", "sklearn": "load_wine"}]}, "called 'iris'"),
        ({"methods": ["forrest"]}, "Did you mean 'forest'"),
        ({"baselines": ["market"]}, "'market' in studies.s.baselines"),
        ({"metrics": ["roc-auc"]}, "Did you mean 'roc_auc'"),
        ({"metrics": [{"function": "a.b"}]}, "studies.s.metrics.0.direction is required"),
        ({"metrics": [{"function": "a.seed", "direction": "lower"}]}, "'seed' .* is taken"),
        ({"splits": {"kind": "time", "folds": 3}}, "has no `folds`"),
    ],
)
def test_invalid_study_rejected(section, message):
    with pytest.raises(UserError, match=message):
        make_study_spec(section)


def test_globs_and_sheets_expand(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in map(Path, ["a/x.csv", "b/x.csv", "b/y [1].csv", "sheets/z.csv"]):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    Path("sheets/all.csv").write_text(
        'Name;File;Target;Ignore\r\nzed;z.csv;t;"p; q"\r\n\r\n;w.csv;;\r\n'
    )
    items = ["[ab]/*.csv", "b/y [1].csv", {"sheet": "sheets/all.csv", "group": "g"}]
    sources = make_study_spec({"datasets": items, "target": "y"}).sources
    assert [source.to_raw() for source in sources] == [
        {"name": "a/x.csv", "file": "a/x.csv", "target": "y"},
        {"name": "b/x.csv", "file": "b/x.csv", "target": "y"},
        {"name": "y [1]", "file": "b/y [1].csv", "target": "y"},
        {"name": "zed", "file": "sheets/z.csv", "target": "t", "ignore": ["p", "q"], "group": "g"},
        {"name": "w", "file": "w.csv", "target": "y", "group": "g"},
    ]


def test_variant_settings_apply():
    settings = {"real": {"run": ["iris"], "repetitions": 7}, "synthetic": {"repetitions": 3}}
    variants = {"v": {"description": "", "settings": settings}}
    config = load_config({"ablation": {"run": ["v"], "variants": variants}})
    synthetic, real = define_study(config, "ablation").spec.experiments[-2:]
    assert synthetic.splits.repeats == 3
    assert real.splits.repeats == 7
    assert [source.name for source in real.sources] == ["iris"]
