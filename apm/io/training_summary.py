"""What a model of `apm fit` records about its training, for `apm info`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from apm.io.json_fields import JsonFields


@dataclass(frozen=True)
class TrainingSummary:
    """The keys of `to_json` are part of the model file format."""

    method: str
    row_count: int
    class_counts: tuple[int, ...]  # of rows, in the order of the model's `class_names`
    # For each column of the schema that is not a feature, its role, or else its type.
    column_uses: tuple[str, ...]

    def to_json(self) -> Mapping[str, object]:
        return {
            "method": self.method,
            "row_count": self.row_count,
            "class_counts": list(self.class_counts),
            "column_uses": list(self.column_uses),
        }

    @classmethod
    def from_json(cls, mapping: object) -> Self:
        fields = JsonFields(mapping, "training_summary")
        summary = cls(
            fields.read_value("method", str),
            fields.read_value("row_count", int),
            fields.read_list("class_counts", int),
            fields.read_list("column_uses", str),
        )
        fields.reject_unread_keys()
        return summary
