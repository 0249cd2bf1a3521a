"""The training rows' ranks, merged into bins that fit a byte."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from engine.arrays import Floats, Ints, offsets_of
from engine.kernel import inlined, kernel, uint64
from engine.threads import run_each
from engine.train.ranking import Ranked

BYTE_VALUES = 256
# The sums of this many bins stay in the fastest cache while rows are added to them.
_BINS_A_GROUP = 2600
_CELLS_WORTH_A_THREAD = 100_000


@dataclass(frozen=True)
class Bins:
    """A feature's last bin holds its missing values. Rows are numbered by their place in training."""

    columns: Ints  # (features, rows)
    grouped: Ints  # the same, as a (rows, features) block for each group of features in turn
    group_edges: Ints
    offsets: Ints  # where each feature's bins start in a histogram
    # (2, features, bins): a row of the whole table with the bin's lowest value, and one with its highest
    end_rows: Ints
    has_missing: bool

    @classmethod
    def of(cls, ranked: Ranked, rows: Ints, weights: Floats, most: int, threads: int) -> Self:
        """Empty `weights` are all 1."""
        n_features = len(ranked.ranks)
        threads = threads if n_features * len(rows) > _CELLS_WORTH_A_THREAD else 1
        columns = np.empty((n_features, len(rows)), np.uint8)
        end_rows = np.zeros((2, n_features, BYTE_VALUES), np.uint32)

        def fill(feature: int) -> tuple[int, bool]:
            n_ranks = ranked.missing_rank[feature] + 1
            held, row_of_rank = np.zeros(n_ranks), np.empty(n_ranks, np.uint32)
            _weigh_ranks(ranked.ranks[feature], rows, weights, held, row_of_rank)
            if ranked.categorical[feature]:
                held[(-held[:-1]).argsort(kind="stable")[most:]] = 0  # the rarest join the missing values
            bin_of_rank = np.empty(n_ranks, np.uint8)
            n_bins = _merge_ranks(held[:-1], row_of_rank, most, bin_of_rank, *end_rows[:, feature])
            return n_bins + 1, _look_up(ranked.ranks[feature], rows, bin_of_rank, columns[feature])

        sizes, missing = zip(*run_each(fill, range(n_features), threads), strict=True)
        offsets = offsets_of(np.array(sizes))
        edges = _group_edges(offsets)
        grouped = np.empty(columns.size, np.uint8)

        def interleave(group: tuple[int, int]) -> None:
            _interleave(columns[slice(*group)], grouped[group[0] * len(rows) :])

        run_each(interleave, list(pairwise(edges.tolist())), threads)
        return cls(columns, grouped, edges, offsets, end_rows, any(missing))

    @property
    def missing_bin(self) -> Ints:
        return np.diff(self.offsets) - 1


def _group_edges(offsets: Ints) -> Ints:
    """Neighbouring features in as few even groups as hold about `_BINS_A_GROUP` each."""
    n_groups = -(-offsets[-1] // _BINS_A_GROUP)
    middles = (offsets[:-1] + offsets[1:]) / 2
    return np.unique(middles.searchsorted(np.linspace(0, offsets[-1], n_groups + 1)))


@kernel
def _weigh_ranks(ranks: Ints, rows: Ints, weights: Floats, held: Floats, row_of_rank: Ints) -> None:
    for place in range(len(rows)):
        row = uint64(rows[place])
        held[ranks[row]] += weights[place] if len(weights) else 1.0
        row_of_rank[ranks[row]] = row


@kernel
def _merge_ranks(
    held: Floats, row_of_rank: Ints, most: int, bin_of_rank: Ints, lowest: Ints, highest: Ints
) -> int:
    """At most that many bins, as light as can be. Returns how many. Overwrites `held`.

    A value too heavy for a bin gets one to itself, and so does each once there are bins to spare.
    """
    n_values, total = 0, 0.0
    for rank in range(len(held)):
        weight = held[rank]
        total += weight
        bin_of_rank[rank] = weight > 0
        held[n_values], row_of_rank[n_values] = total, row_of_rank[rank]
        n_values += weight > 0
    totals = held[:n_values]

    too_light, enough = 0.0, total if n_values > most else 0.0
    while enough - too_light > 1e-3 * enough > 1e-12 * total:
        tried, n_bins, start = (too_light + enough) / 2, 0, 0
        while start < n_values and n_bins < most:
            start, n_bins = _bin_end(totals, start, tried), n_bins + 1
        too_light, enough = (tried, enough) if start < n_values else (too_light, tried)

    n_bins = value = stop = 0
    for rank in range(len(held)):
        if bin_of_rank[rank]:
            if value == stop:
                stop = value + 1 if n_values - value <= most - n_bins else _bin_end(totals, value, enough)
                lowest[n_bins], highest[n_bins] = row_of_rank[value], row_of_rank[stop - 1]
                n_bins += 1
            value += 1
            bin_of_rank[rank] = n_bins - 1
        else:
            bin_of_rank[rank] = BYTE_VALUES - 1
    bin_of_rank[-1] = n_bins
    for rank in range(len(held)):
        bin_of_rank[rank] = min(bin_of_rank[rank], n_bins)
    return n_bins


@inlined
def _bin_end(totals: Floats, start: int, room: float) -> int:
    """Past the last value that fits in a bin from `start`, given the running totals of their weights."""
    limit = room + (totals[start - 1] if start else 0.0)
    low, high = start + 1, len(totals)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if totals[middle] <= limit else (low, middle)
    return low


@kernel
def _look_up(ranks: Ints, rows: Ints, bin_of_rank: Ints, column: Ints) -> bool:
    """Returns whether any row is missing."""
    missing_bin, missing = bin_of_rank[-1], False
    for place in range(len(rows)):
        column[place] = found = bin_of_rank[ranks[uint64(rows[place])]]
        missing |= found == missing_bin
    return missing


@kernel
def _interleave(columns: Ints, block: Ints) -> None:
    width, n_rows = columns.shape
    for row in range(n_rows):
        for feature in range(width):
            block[uint64(row * width + feature)] = columns[feature, row]
