"""The one cut that extra trees try on a number. It is drawn among values, and then found among ranks.

`distinct` holds the feature's values by rank.
"""

from typing import Any

from engine.arrays import Floats, Ints, Records
from engine.kernel import inlined, int64, uint32, uint64

MISSING_SIDE = 2
_FEW_TO_LOOK_UP = 32


@inlined
def cut_entries(trial: Records, distinct: Floats, missing_rank: int, line: Records) -> None:
    """Draws a threshold among the entries' values, and leaves them one rank on either side of it."""
    last = len(line) - 1
    while line[last].rank == missing_rank:
        last -= 1
    threshold, cut = _draw_threshold(trial, distinct[line[0].rank], distinct[line[last].rank]), line[0].rank
    for position in range(last + 1):
        cut = line[position].rank if distinct[line[position].rank] <= threshold else cut
    for position in range(last + 1):
        line[position].rank = cut + (line[position].rank > cut)


@inlined
def cut_ranks(trial: Records, distinct: Floats, missing_rank: int, least: int, most: int, ranks: Ints) -> Any:
    """Draws a threshold among the ranks' values, and turns each into its side. Returns the last below it."""
    missing = uint32(missing_rank)
    if most == missing_rank:
        present = uint32(0)
        for position in range(len(ranks)):
            present = max(present, ranks[position] if ranks[position] != missing else uint32(0))
        most = int64(present)
    threshold = _draw_threshold(trial, distinct[uint64(least)], distinct[uint64(most)])
    cut, size = uint32(least), most - least
    if len(ranks) <= _FEW_TO_LOOK_UP < size:  # unlike the steps of a search, these wait for memory together
        for position in range(len(ranks)):
            cut = max(cut, uint32(ranks[position] * (distinct[ranks[position]] <= threshold)))
    else:
        while size > 1:
            half = size >> 1
            cut = uint32(cut + half * (distinct[uint64(cut + half)] <= threshold))
            size -= half
    for position in range(len(ranks)):
        ranks[position] = uint32(ranks[position] > cut) + uint32(ranks[position] == missing)
    return int64(cut)


@inlined
def _draw_threshold(trial: Records, low: float, high: float) -> Any:
    drawn = low * (1 - trial.luck) + high * trial.luck  # high - low could overflow
    trial.threshold = drawn if low <= drawn < high else low
    return trial.threshold
