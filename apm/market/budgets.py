"""Sums of one row's budgets by bid, for several markets at once.

A participant's budgets in all the markets are contiguous, in the *lanes* of a SIMD vector, so one
load and one operation process all the markets.
"""

from typing import NamedTuple

import numpy as np

from apm.market.betting import Betting
from apm.market.book import Book
from apm.native.arrays import empty, zeros
from apm.native.compilation import allocating, inlined
from apm.native.dtypes import unsigned
from apm.native.simd import (
    WIDTH,
    broadcast_scalar,
    extract_lane,
    get_lane_count,
    load_vector,
    prefetch_element,
    store_vector,
)

_ACCUMULATOR_COUNT = 4  # per bid, so that an addition does not depend on the previous one
_PREFETCH_DISTANCE = 96  # in entries


class RowBudgets(NamedTuple):
    by_entry: np.ndarray  # (entries, lanes)
    partial_sums: np.ndarray  # (bids, _ACCUMULATOR_COUNT, lanes), zero between rows
    by_bid: np.ndarray  # (lanes, bids + WIDTH)


@allocating
def make_row_budgets(max_entries_per_row: int, lane_count: int) -> RowBudgets:
    partial_sums = zeros((max_entries_per_row, _ACCUMULATOR_COUNT, lane_count), np.float64)
    return RowBudgets(
        empty((max_entries_per_row, lane_count), np.float64),
        partial_sums,
        empty((lane_count, max_entries_per_row + WIDTH), np.float64),
    )


@inlined
def sum_budgets(
    book: Book, row: int, bettings: tuple[Betting, ...], budgets: np.ndarray, out: RowBudgets
) -> None:
    """Gather a row's `budgets[participant, lane]` into `out`, and sum them over each bid."""
    by_entry, partial_sums, by_bid = out
    first_entry = book.first_entry[row]
    last_book_entry = book.first_entry[-1] - 1
    lane_count = get_lane_count(bettings)
    for i in range(book.first_bid[row], book.first_bid[row + 1], WIDTH):
        prefetch_element(book.share, i + _PREFETCH_DISTANCE)
    for i in range(book.first_entry[row + 1] - first_entry):
        prefetched_entry = unsigned(min(first_entry + i + _PREFETCH_DISTANCE, last_book_entry))
        prefetch_element(budgets, lane_count * book.participant[prefetched_entry])
        budget = load_vector(
            budgets, lane_count * book.participant[unsigned(first_entry + i)], lane_count
        )
        store_vector(by_entry, lane_count * i, budget)
        first_accumulator = _ACCUMULATOR_COUNT * book.bid[unsigned(first_entry + i)]
        offset = lane_count * (first_accumulator + i % _ACCUMULATOR_COUNT)
        store_vector(partial_sums, offset, load_vector(partial_sums, offset, lane_count) + budget)
    for bid in range(book.first_bid[row + 1] - book.first_bid[row]):
        zero = broadcast_scalar(0.0, lane_count)
        budget_sum = zero
        for accumulator in range(_ACCUMULATOR_COUNT):
            sum_offset = lane_count * (_ACCUMULATOR_COUNT * bid + accumulator)
            budget_sum += load_vector(partial_sums, sum_offset, lane_count)
            store_vector(partial_sums, sum_offset, zero)
        for market in range(len(bettings)):
            by_bid[market, bid] = extract_lane(budget_sum, market)
