"""The one cut that extra trees try on a number, drawn evenly between the node's least and greatest values.

A feature of few values is lined up by rank, as for any split, and then cut. Any other goes by value: to find
the threshold among its ranks would take longer than all the rest.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from engine.arrays import Floats, Ints, Records, for_kernel
from engine.intrinsics import prefetch
from engine.kernel import inlined

FEW_VALUES = 128
MISSING_SIDE = 2
_WIDEST_ROW = 64
_SPARSE = 16  # a node with less than one row in this many finds them in different cache lines of a column


class Values(NamedTuple):
    by_column: Floats
    by_row: Floats  # empty where a row is too wide to lie in a few cache lines
    by_rank: Floats  # (features, ranks), filled for those with few values

    @classmethod
    def of(cls, values: Floats, ranks: Ints, missing_rank: Ints) -> Self:
        by_column, by_rank = for_kernel(values.T), np.empty((len(ranks), FEW_VALUES + 1))
        for feature in (missing_rank <= FEW_VALUES).nonzero()[0]:
            by_rank[feature, ranks[feature]] = by_column[feature]
        return cls(by_column, for_kernel(values) if len(ranks) <= _WIDEST_ROW else NO_VALUES.by_row, by_rank)


NO_VALUES = Values(*np.empty((3, 0, 0)))


@inlined
def draw_threshold(trial: Records, low: float, high: float) -> Any:
    drawn = low * (1 - trial.luck) + high * trial.luck  # high - low could overflow
    trial.threshold = drawn if low <= drawn < high else low
    return trial.threshold


@inlined
def cut_entries(trial: Records, by_rank: Floats, missing_rank: int, line: Records) -> None:
    """Leaves the entries one rank on either side of the cut."""
    last = len(line) - 1
    while line[last].rank == missing_rank:
        last -= 1
    threshold, cut = draw_threshold(trial, by_rank[line[0].rank], by_rank[line[last].rank]), line[0].rank
    for position in range(last + 1):
        cut = line[position].rank if by_rank[line[position].rank] <= threshold else cut
    for position in range(last + 1):
        line[position].rank = cut + (line[position].rank > cut)


@inlined
def fetch_values(values: Values, feature: int, upcoming: int, rows: Records, own: Floats) -> tuple[Any, Any]:
    """Returns the least and the greatest. Those of the `upcoming` feature are called into the cache."""
    low, high = np.inf, -np.inf
    if len(rows) * _SPARSE < len(values.by_row):
        for position in range(len(rows)):
            own[position] = value = values.by_row[rows[position].row, feature]
            low, high = value if value < low else low, value if value > high else high
    else:
        for position in range(len(rows)):
            prefetch(values.by_column[upcoming], rows[position].row)
            own[position] = value = values.by_column[feature, rows[position].row]
            low, high = value if value < low else low, value if value > high else high
    return low, high


@inlined
def rank_sides(own: Floats, threshold: float, missing_rank: int, sides: Ints) -> Any:
    """Ranks each value as 0, 1 or missing. Returns whether any is missing."""
    gaps = False
    for position in range(len(sides)):
        value = own[position]
        sides[position] = missing_rank if value != value else value > threshold
        gaps |= value != value
    return gaps
