from apm.studies.provenance import collect_provenance


def test_paths_lose_common_directory(tmp_path):
    files = {"file": tmp_path / "train/data.csv", "test_file": tmp_path / "test/data.csv"}
    for path in files.values():
        path.parent.mkdir()
        path.touch()
    entry = {key: str(path) for key, path in files.items()} | {"target": "/per day"}
    provenance = collect_provenance({"datasets": {"mine": entry}}, {}, {})
    assert provenance.config["datasets"]["mine"] == {
        "file": "train/data.csv",
        "test_file": "test/data.csv",
        "target": "/per day",
    }
