"""A results directory's `.index.json` (format 1): its files, and its runs in the store."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from apm.errors import UserError
from apm.utils.messages import format_error

INDEX_FILE = ".index.json"
TRIALS_FILE = "trials.csv"
ENSEMBLES_FILE = "ensembles.csv"
STORE_DIRECTORY = ".runs"
_FORMAT = 1


class DamagedIndexError(UserError):
    pass


@dataclass(frozen=True)
class IndexedGroup:
    dataset: str
    methods: list[str]
    key: str
    repetition_count: int
    classes: list[str] | None  # None for generated data, and for regression
    is_validation: bool = False  # whether its runs predict the training rows


@dataclass(frozen=True)
class ResultsIndex:
    store_path: str  # relative to the results directory. In release 0.2 it was the workspace's.
    files: list[str]
    groups: list[IndexedGroup]

    def write(self, directory: Path) -> None:
        groups = [
            {
                "dataset": group.dataset,
                "methods": group.methods,
                "key": group.key,
                "repetitions": group.repetition_count,
                "classes": group.classes,
                "validation": group.is_validation,
            }
            for group in self.groups
        ]
        content = {
            "format": _FORMAT,
            "store": self.store_path,
            "files": self.files,
            "series": groups,
        }
        (directory / INDEX_FILE).write_text(json.dumps(content), encoding="utf-8")

    @classmethod
    def read(cls, directory: Path) -> ResultsIndex:
        path = directory / INDEX_FILE
        try:
            content = json.loads(path.read_text(encoding="utf-8"))
            if content["format"] <= _FORMAT:
                groups = list(map(_decode_group, content["series"]))
                return cls(content["store"], content["files"], groups)
        except (KeyError, TypeError, ValueError) as error:
            raise DamagedIndexError(f"{path} is damaged. {format_error(error)}") from error
        raise UserError(f"A later release of apm wrote {directory}. Upgrade to read it.")


def _decode_group(item: Any) -> IndexedGroup:
    return IndexedGroup(
        item["dataset"],
        item["methods"],
        item["key"],
        item["repetitions"],
        item["classes"],
        item.get("validation", False),
    )
