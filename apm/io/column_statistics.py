"""What the new rows of a feature have shown, and whether that is consistent with training."""

from dataclasses import dataclass, field

import numpy as np

from apm.errors import CellError, UserError
from apm.io.column_formats import NumberFormat
from apm.io.quantity_inference import MIN_PARSED_FRACTION
from apm.io.schema import FeatureSchema
from apm.io.value_range import format_value
from apm.preprocessing.column_types import ColumnType

_MIN_UNSEEN_COUNT = 20  # Fewer values can all be unseen categories by chance.
_MIN_DISTINCT_OUTLIERS = 5  # Fewer values can be a little outside the range by chance.


@dataclass
class ColumnStatistics:
    """The counts are over all rows that have been parsed."""

    feature: FeatureSchema
    source_name: str  # for messages
    valid_count: int = 0
    invalid_count: int = 0  # For categories, this counts the unseen ones.
    invalid_example: str = ""
    outside_count: int = 0  # of the training range
    far_outside_count: int = 0
    distinct_outliers: set[float] = field(default_factory=set)  # only the first few

    @property
    def is_mostly_outside(self) -> bool:
        return self.outside_count > self.valid_count / 2

    def add_outliers(self, outliers: np.ndarray, far_count: int) -> None:
        self.outside_count += len(outliers)
        self.far_outside_count += far_count
        if len(self.distinct_outliers) < _MIN_DISTINCT_OUTLIERS:
            self.distinct_outliers.update(np.unique(outliers)[:_MIN_DISTINCT_OUTLIERS].tolist())

    def check_type(self) -> None:
        feature = self.feature
        example = self.invalid_example
        prefix = f"The column {feature.name!r} of {self.source_name} contains {example!r}"
        if feature.column_type is ColumnType.CATEGORY:
            if self.invalid_count >= _MIN_UNSEEN_COUNT and not self.valid_count:
                raise CellError(
                    f"{prefix}, and none of the categories of the training file.", example
                )
        elif self.valid_count < MIN_PARSED_FRACTION * (self.valid_count + self.invalid_count):
            expected = str(feature.column_type)
            if isinstance(feature.format, NumberFormat) and feature.format.unit:
                expected += f" in {feature.format.unit!r}"
            raise CellError(f"{prefix}, but the model expects a {expected}.", example)

    def check_scale(self) -> None:
        has_many_outliers = len(self.distinct_outliers) >= _MIN_DISTINCT_OUTLIERS
        is_mostly_far = self.far_outside_count > self.valid_count / 2
        if is_mostly_far or (has_many_outliers and self.is_mostly_outside):
            raise UserError(
                f"{self.describe_range()} Check its unit, its decimal separator (--decimal) and "
                "its century. To proceed, add --allow-out-of-range (in a config or in Python, "
                "`allow_out_of_range`)."
            )

    def describe_range(self) -> str:
        feature = self.feature
        assert feature.value_range is not None
        minimum = format_value(feature.column_type, feature.value_range.minimum)
        maximum = format_value(feature.column_type, feature.value_range.maximum)
        return (
            f"In the column {feature.name!r} of {self.source_name}, {self.outside_count:,} of "
            f"{self.valid_count:,} values are outside the training range, {minimum} to {maximum}."
        )
