"""The input of every solver: each class's support, `a = sum(budget * share)`."""

import numpy as np

from apm.market.book import Bids
from apm.native.compilation import inlined
from apm.native.simd import WIDTH, broadcast_scalar, load_partial_vector, sum_lanes

SCRATCH_ROW_COUNT = (
    4  # of a solver's `scratch[row, class]`; each solver names the rows that it uses
)


@inlined
def compute_support(bids: Bids, support: np.ndarray) -> None:
    """Write each segment's `sum(budget * share)` to `support`, of shape (segments,)."""
    for k in range(len(support)):
        partial_sums = broadcast_scalar(0.0, WIDTH)
        begin = bids.segments[k].begin
        end = bids.segments[k].end
        while begin < end:
            partial_sums += load_partial_vector(bids.budget, begin, end) * load_partial_vector(
                bids.share, begin, end
            )
            begin += WIDTH
        support[k] = sum_lanes(partial_sums)


@inlined
def normalize_prices(price: np.ndarray) -> None:
    """Divide `price` by its sum in place, unless that is zero."""
    price_sum = 0.0
    for k in range(len(price)):
        price_sum += price[k]
    if price_sum > 0.0:
        for k in range(len(price)):
            price[k] /= price_sum
