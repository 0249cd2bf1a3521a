"""The one cut that extra trees try on a number, drawn evenly between the node's least and greatest values.

A feature of few values is lined up by rank, as for any split, and then cut. Any other goes by value: to find
the threshold among its ranks would take longer than all the rest.
"""

from typing import Any

import numpy as np

from engine.arrays import Floats, Ints, Records, for_kernel
from engine.intrinsics import prefetch
from engine.kernel import inlined

FEW_VALUES = 128
MISSING_SIDE = 2
_WIDEST_ROW = 64
_SPARSE = 16  # a node with less than one row in this many finds them in different cache lines of a column

# A table's values by column; by row, unless that is too wide to lie in a few cache lines; and for the
# features with few, by rank. A named tuple would take twice as long to pass.
Values = tuple[Floats, Floats, Floats]
NO_VALUES: Values = (np.empty((0, 0)),) * 3


def values_for_cuts(values: Floats, ranks: Ints, missing_rank: Ints) -> Values:
    by_column = for_kernel(values.T)
    by_rank = np.empty((len(ranks), min(missing_rank.max(), FEW_VALUES) + 1))
    for feature in (missing_rank <= FEW_VALUES).nonzero()[0]:
        by_rank[feature, ranks[feature]] = by_column[feature]
    return by_column, for_kernel(values) if len(ranks) <= _WIDEST_ROW else np.empty((0, 0)), by_rank


@inlined
def draw_threshold(trial: Records, low: float, high: float) -> Any:
    drawn = low * (1 - trial.luck) + high * trial.luck  # high - low could overflow
    trial.threshold = drawn if low <= drawn < high else low
    return trial.threshold


@inlined
def cut_entries(trial: Records, values: Values, missing_rank: int, line: Records) -> None:
    """Leaves the entries one rank on either side of the cut."""
    by_rank, last = values[2][trial.feature], len(line) - 1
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
    by_column, by_row, _ = values
    low, high = np.inf, -np.inf
    if len(rows) * _SPARSE < len(by_row):
        for position in range(len(rows)):
            own[position] = value = by_row[rows[position].row, feature]
            low, high = value if value < low else low, value if value > high else high
    else:
        for position in range(len(rows)):
            prefetch(by_column[upcoming], rows[position].row)
            own[position] = value = by_column[feature, rows[position].row]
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
