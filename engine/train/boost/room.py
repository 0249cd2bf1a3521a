"""The arrays in which a booster grows its trees, kept from round to round."""

import numpy as np

from engine.arrays import Floats, Records
from engine.train.boost import passes
from engine.train.boost.best_first import N_FREE, N_NODES, Buds
from engine.train.boost.bins import BYTE_VALUES
from engine.train.boost.records import BUD, JOB, UNITS, Rows
from engine.train.boost.setting import BoostSetting
from engine.train.frontier import Layer
from engine.train.records import CLASS_COUNT, NODE, SPLIT, TRIAL

_CELLS_A_SHARD = 20_000
_MOST_SHARDS = 8
_BINS_AT_ONCE = 2**18  # of the shards' own histograms
_BINS_A_BATCH = 2**22  # of the histograms of trees that grow together
NO_COUNTS = np.empty(0, CLASS_COUNT)


class Room:
    """For `n_together` trees at once. Extending it replaces every attribute that holds an array."""

    def __init__(self, setting: BoostSetting, weights: Floats | None, by_score: Floats, threads: int) -> None:
        """`by_score` is (3, scores, rows): residuals, curvatures and the scores themselves."""
        bins, (_, n_scores, n_rows) = setting.bins, by_score.shape
        self._by_score = by_score
        n_bins = int(bins.offsets[-1])
        n_shards = max(1, min(threads, _MOST_SHARDS, bins.columns.size // _CELLS_A_SHARD))
        n_leaves = int(setting.limits["max_splits"][0]) + 1
        self.n_together = n_trees = max(1, min(n_scores, _BINS_A_BATCH // (n_bins * n_leaves + n_rows)))
        self.rows = Rows(
            board=passes.new_board(n_shards, n_rows.bit_length()),
            jobs=np.empty(0, JOB),
            units=np.empty(n_trees, UNITS),
            shard_edges=np.arange(n_shards + 1) * n_rows // n_shards,
            columns=bins.columns,
            grouped=bins.grouped,
            group_edges=bins.group_edges,
            offsets=bins.offsets,
            weights=np.empty(0) if weights is None else weights,
            residuals=by_score[0, :n_trees],
            curvatures=by_score[1, :n_trees],
            scores=by_score[2, :n_trees],
            order=np.empty((n_trees, n_rows), np.uint32),
            spare=np.empty((n_trees, n_rows), np.uint32),
            pairs=np.empty((n_trees, 2 * n_rows), np.int64),
            spans=np.empty((0, n_shards, 2), np.int64),
            sides=np.empty((0, BYTE_VALUES), np.uint8),
            histograms=np.empty((0, 2 * n_bins), np.int64),
            shard_histograms=np.empty((_BINS_AT_ONCE // n_bins + 1, n_shards - 1, 2 * n_bins), np.int64),
            leaf_sums=np.empty((0, n_shards, 2), np.int64),
        )
        nothing = np.empty(0, np.int64)
        self.state = Buds(
            setting.limits,
            np.empty(0, NODE),
            np.empty(0, BUD),
            np.empty(0, SPLIT),
            nothing,
            nothing,
            np.zeros(4, np.int64),
        )
        self.layer = Layer(0, self.state.nodes, NO_COUNTS, 0, 0, np.empty((2, 0)))
        self.extend(n_trees, n_trees)

    def turn_to(self, first_score: int) -> None:
        """Has the next trees grow for the scores from that one."""
        if self.n_together < self._by_score.shape[1]:
            residuals, curvatures, scores = (each[first_score:][: self.n_together] for each in self._by_score)
            self.rows = self.rows._replace(residuals=residuals, curvatures=curvatures, scores=scores)

    def extend(self, n_nodes: int, n_slots: int) -> None:
        """For that many more nodes and histograms, and some to spare."""
        rows, state = self.rows, self.state
        size = max(len(state.nodes), 2 * (int(state.counters[N_NODES]) + n_nodes))
        n_free, histograms = int(state.counters[N_FREE]), rows.histograms
        if n_free < n_slots:
            histograms = _extended(histograms, len(histograms) * 3 // 2 + n_slots)
        free_slots = _extended(state.free_slots, len(histograms))
        state.counters[N_FREE] += len(histograms) - len(rows.histograms)
        free_slots[n_free : state.counters[N_FREE]] = np.arange(len(rows.histograms), len(histograms))
        self.rows = rows._replace(
            histograms=histograms,
            **{
                name: _extended(getattr(rows, name), size) for name in ("jobs", "spans", "sides", "leaf_sums")
            },
        )
        self.state = state._replace(
            free_slots=free_slots,
            **{
                name: _extended(getattr(state, name), size) for name in ("nodes", "buds", "splits", "waiting")
            },
        )
        assert self.layer.bounds is not None
        self.layer.nodes, self.layer.bounds = self.state.nodes, _extended(self.layer.bounds.T, size).T
        self.layer.bounds[:, : self.n_together] = [[-np.inf], [np.inf]]
        self.wanted, self.trials = np.empty(size, np.int64), np.empty(size * len(rows.columns), TRIAL)


def _extended(array: Records, size: int) -> Records:
    if size == len(array):
        return array
    longer = np.zeros((size, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
