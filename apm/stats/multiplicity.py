"""Adjustment of p-values for multiple tests. See docs/statistics.md."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pandas as pd


def adjust_holm(p_values: pd.Series, family_keys: Sequence[pd.Series] = ()) -> pd.Series:
    """Return Holm's adjusted p-values. A NaN stays NaN, but counts towards its family's size.

    Tests with equal `family_keys` form one family. Without keys, all tests do.
    """
    from statsmodels.stats.multitest import multipletests

    def adjust_family(family: pd.Series) -> pd.Series:
        # A p-value of 1 sorts last, so it affects the others only through the family's size.
        adjusted = multipletests(family.fillna(1).to_numpy(float), method="holm")[1]
        return pd.Series(adjusted, family.index).mask(family.isna())

    # `multipletests` calls `gc.collect()`, which would scan the whole heap for each family.
    with _freeze_heap():
        if not family_keys:
            return adjust_family(p_values)
        return p_values.groupby(list(family_keys)).transform(adjust_family)


@contextmanager
def _freeze_heap() -> Iterator[None]:
    """Exclude all existing objects from garbage collection.

    A heap that was already frozen stays frozen, since `gc.unfreeze` cannot undo only one call.
    """
    was_frozen = gc.get_freeze_count() > 0
    gc.freeze()
    try:
        yield
    finally:
        if not was_frozen:
            gc.unfreeze()
