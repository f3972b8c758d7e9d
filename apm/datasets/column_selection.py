"""Match the column names in a `FileSource` to the columns of its file."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from apm.datasets.metadata import ColumnRole
from apm.datasets.sources import FileSource
from apm.errors import UserError
from apm.io.raw_table import RawTable
from apm.io.strings import find_name, normalize_column_name
from apm.preprocessing.column_types import ColumnType

# The values of `types` that differ from those of `ColumnType`.
_SHORT_TYPE_NAMES = {"time": ColumnType.TIME_OF_DAY, "text": ColumnType.TEXT}


@dataclass(frozen=True)
class ColumnSelection:
    """A source's column options, with the names as the training file spells them."""

    columns_by_role: dict[ColumnRole, str]  # the target, and any group, time, fold or weight
    ignored: list[str]
    forced_features: list[str]  # the option `keep`
    types: dict[str, ColumnType]

    @property
    def target(self) -> str:
        return self.columns_by_role[ColumnRole.TARGET]

    @property
    def has_literal_labels(self) -> bool:
        """Whether the target is declared a category, so that each spelling is a separate class."""
        return self.types.get(self.target) is ColumnType.CATEGORY

    def list_candidate_features(self, names: Iterable[str]) -> list[str]:
        excluded = {*self.columns_by_role.values(), *self.ignored} - set(self.forced_features)
        return [name for name in names if name not in excluded]


def select_columns(source: FileSource, table: RawTable, target: str) -> ColumnSelection:
    """Resolve and check the names. `target` differs from the source's if there is no header."""
    resolve_name = partial(resolve_column_name, Path(source.file), table)
    requested_names = {
        ColumnRole.TARGET: target,
        ColumnRole.GROUP: source.group,
        ColumnRole.TIME: source.time,
        ColumnRole.FOLD: source.fold,
        ColumnRole.WEIGHT: source.weight,
    }
    columns_by_role = {
        role: resolve_name(name) for role, name in requested_names.items() if name is not None
    }
    for role, name in columns_by_role.items():
        if name in table.repeated_names.values():
            raise UserError(f"{source.file} has more than one column named {name!r}, the {role}.")
    ignored = list(map(resolve_name, source.ignore))
    ignored += [
        name for name, header_name in table.repeated_names.items() if header_name in ignored
    ]
    forced_features = list(map(resolve_name, source.keep))
    # A weight or a time can also be a feature.
    non_features = [
        *(
            name
            for role, name in columns_by_role.items()
            if role not in (ColumnRole.WEIGHT, ColumnRole.TIME)
        ),
        *ignored,
    ]
    if conflicts := [name for name in forced_features if name in non_features]:
        raise UserError(
            f"The column {conflicts[0]!r} cannot be in `keep` and also be ignored, the target, "
            "a group or a fold."
        )
    target = columns_by_role[ColumnRole.TARGET]
    if [*columns_by_role.values(), *ignored].count(target) > 1:
        raise UserError(
            f"The target {target!r} cannot also be ignored, a group, a time, a fold or a weight."
        )
    types = {
        resolve_name(name): _SHORT_TYPE_NAMES.get(type_name) or ColumnType(type_name)
        for name, type_name in source.types.items()
    }
    return ColumnSelection(columns_by_role, ignored, forced_features, types)


def resolve_column_name(path: Path, table: RawTable, requested_name: str) -> str:
    """Return a column's name as the file spells it. Raise a `UserError` if there is none."""
    if name := find_name(normalize_column_name(requested_name), table):
        return name
    names = {name.casefold(): name for name in table}
    nearest = difflib.get_close_matches(requested_name.casefold(), names, n=1, cutoff=0)
    hint = f" The nearest is {names[nearest[0]][:80]!r}." if nearest else ""
    raise UserError(f"{path} has no column {requested_name!r}.{hint}")
