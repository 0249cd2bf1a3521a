"""Columns as ranks, made once for a table, so that growth is integer work and still exact."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from engine.arrays import Floats, Ints, Mask, for_kernel
from engine.data.examples import Examples
from engine.kernel import kernel, uint64
from engine.params import LogisticParams, Params
from engine.threads import Item, Result, run_each, spans
from engine.train.random_cuts import Values, values_for_cuts

_CELLS_AT_ONCE = 2**18
_CELLS_WORTH_A_THREAD = 30_000


class Cluster(Protocol):
    """Other machines, each of which gets the ranked table once."""

    @property
    def cores(self) -> int: ...

    def map(
        self,
        work: Callable[["Ranked", Item, int], Result],
        ranked: "Ranked",
        items: Sequence[Item],
        on_done: Callable[[Item], None],
    ) -> list[Result]:
        """`work` of the table, each item and the threads that it may use, in order. It must pickle."""


@dataclass(frozen=True)
class Ranked:
    examples: Examples
    ranks: Ints  # (features, rows), dense from 0; a category's rank is its code
    missing_rank: Ints  # by feature: one past the last value's
    has_missing: Mask
    categorical: Mask
    cluster: Cluster | None = None  # where forests, folds and candidates on this table are to run

    @classmethod
    def of(
        cls, examples: Examples, threads: int, cluster: Cluster | None = None, params: Params | None = None
    ) -> Self:
        """The ranks are left blank for `params` that have no use for them."""
        n_rows, n_features = examples.values.shape
        ranked = cls(
            examples,
            np.empty((n_features, n_rows), np.uint32),
            np.array([len(feature.levels) for feature in examples.features]),
            np.empty(n_features, bool),
            np.array([feature.type == "category" for feature in examples.features]),
            cluster,
        )
        if isinstance(params, LogisticParams):
            return ranked
        cells = n_rows * n_features
        threads = threads if cells > _CELLS_WORTH_A_THREAD else 1
        run_each(ranked._rank, spans(n_features, threads * (1 + cells // _CELLS_AT_ONCE // threads)), threads)
        return ranked

    @cached_property
    def for_random_cuts(self) -> Values:
        return values_for_cuts(self.examples.values, self.ranks, self.missing_rank)

    def _rank(self, features: slice) -> None:
        columns = for_kernel(self.examples.values[:, features].T)
        results = (self.ranks[features], self.missing_rank[features], self.has_missing[features])
        table = np.empty(max(columns.shape[1], 1024), np.uint32)
        unranked = np.empty(len(columns), bool)
        _rank_whole_numbers(columns, self.categorical[features], table, unranked, *results)
        if unranked.any():
            rest = unranked.nonzero()[0]
            # As infinity, missing values sort last without throwing NumPy off its vectorised sort.
            present_first = np.fmin(columns if unranked.all() else columns[rest], np.inf)
            _rank_by_order(present_first, present_first.argsort(axis=1), rest, *results)


@kernel
def _rank_whole_numbers(
    columns: Floats,
    categorical: Mask,
    table: Ints,
    unranked: Mask,
    ranks: Ints,
    missing_rank: Ints,
    has_missing: Mask,
) -> None:
    """Ranks, with no sort, each column of codes or of whole numbers whose range fits in `table`."""
    for feature in range(len(columns)):
        column, out = columns[feature], ranks[feature]
        least, most, whole, missing = np.inf, -np.inf, True, False
        for row in range(len(column)):
            value = column[row]
            missing |= value != value
            least, most = value if value < least else least, value if value > most else most
            if value != np.floor(value) and value == value:
                whole = False
                break
        has_missing[feature] = missing
        unranked[feature] = not categorical[feature] and not (whole and 0 <= most - least < len(table) - 1)
        if categorical[feature]:
            for row in range(len(column)):
                out[row] = column[row] if column[row] == column[row] else missing_rank[feature]
        elif not unranked[feature]:
            span = int(most - least) + 1
            table[: span + 1] = 0
            for row in range(len(column)):
                out[row] = column[row] - least if column[row] == column[row] else span
                table[out[row]] = 1
            seen = 0
            for offset in range(span):
                table[offset], seen = seen, seen + table[offset]
            table[span] = missing_rank[feature] = seen
            for row in range(len(column)):
                out[row] = table[out[row]]


@kernel
def _rank_by_order(
    columns: Floats, orders: Ints, features: Ints, ranks: Ints, missing_rank: Ints, has_missing: Mask
) -> None:
    for position, feature in enumerate(features):
        column, out = columns[position], ranks[feature]
        rank, previous = -1, -np.inf
        for place in range(len(column)):
            row = uint64(orders[position, place])
            value = column[row]
            rank += value != previous
            out[row], previous = rank, value
        has_missing[feature] = previous == np.inf
        missing_rank[feature] = rank + (previous != np.inf)
