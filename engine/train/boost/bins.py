"""The training rows' ranks, merged into bins that fit a byte."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from engine.arrays import Floats, Ints, offsets_of
from engine.kernel import kernel, uint64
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
    """Bins of about equal weight, or one for each value if there are few. Returns how many.

    A value as heavy as a bin gets one to itself, and the others share the rest evenly.
    """
    total, n_values = 0.0, 0
    for weight in held:
        total += weight
        n_values += weight > 0
    heavy, light_weight, light_bins = total / most, total, most
    for weight in held:
        if weight >= heavy:
            light_weight -= weight
            light_bins -= 1

    n_bins, filled, share = 0, 0.0, 0.0
    for rank in range(len(held)):
        weight = held[rank]
        if weight > 0:
            bins_for_all = n_values <= most - n_bins
            if n_bins < most and (bins_for_all or weight >= heavy or filled + weight / 2 > share):
                lowest[n_bins], filled = row_of_rank[rank], 0.0
                share = light_weight / max(light_bins, 1) if weight < heavy else 0.0
                light_bins -= weight < heavy
                n_bins += 1
            highest[n_bins - 1], bin_of_rank[rank] = row_of_rank[rank], n_bins - 1
            filled += weight
            light_weight -= weight if weight < heavy else 0.0
            n_values -= 1
    for rank in range(len(bin_of_rank)):
        if rank == len(held) or held[rank] == 0:
            bin_of_rank[rank] = n_bins
    return n_bins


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
