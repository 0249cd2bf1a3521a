"""Grows the trees of one round, and adds them to the scores."""

from functools import partial

import numpy as np

from engine.arrays import Floats, Ints, Records
from engine.threads import checkpoint, spans
from engine.train import monotonic
from engine.train.assemble import Piece
from engine.train.boost import best_first, harvest
from engine.train.boost.best_first import FEATURES_A_CONTEST, N_NODES, Buds
from engine.train.boost.choices import Choices
from engine.train.boost.crew import Crew
from engine.train.boost.line_up import line_up_bins
from engine.train.boost.losses import Loss, Pinball
from engine.train.boost.records import PLANT, SETTLE, SPLIT_ROWS, Rows, units_for
from engine.train.boost.room import NO_COUNTS, Room
from engine.train.boost.setting import BoostSetting
from engine.train.choose import best_of_trials
from engine.train.frontier import Batch
from engine.train.records import LEVEL, NODE, SAMPLE
from engine.train.workspace import BLOCK_SIZE, Workspace

_BINS_WORTH_A_THREAD = 100_000


class Grower:
    """Holds the training rows' scores. A round has a tree for each score, and they grow in batches."""

    def __init__(self, setting: BoostSetting, loss: Loss, baseline: Floats, threads: int) -> None:
        self._setting, self._loss, self._threads = setting, loss, threads
        self._residuals, self._curvatures, self.scores = by_score = np.ones(
            (3, len(baseline), len(loss.target))
        )
        self.scores[:] = baseline[:, None]
        self._choices = Choices.if_any(setting.params, setting.tree.ranked.examples.features)
        self._next_to_split = (
            best_first.next_to_split if setting.limits_leaves else best_first.newest_to_split
        )
        self.crew = Crew()

        self._room = Room(setting, loss.weights, by_score, threads)
        nothing = np.empty(0, np.int64)
        self._batch = Batch(setting.tree, np.empty(0, SAMPLE), nothing, nothing, nothing, 0)

    def grow_round(self, first_tree: int, space: Workspace) -> list[Piece]:
        """The trees are numbered from `first_tree`."""
        checkpoint()
        self._loss.slopes(self.scores, self._residuals, self._curvatures)
        pieces = []
        for first in range(0, len(self.scores), self._room.n_together):
            self._room.turn_to(first)
            units = self._set_units()
            self._grow(units, space)
            nodes, levels = self._settle(units)
            nodes["tree"] += first_tree + first
            pieces.append(Piece(0, first_tree + first, nodes, NO_COUNTS, levels))
        return pieces

    def _set_units(self) -> Records:
        rows = self._room.rows
        n_trees, n_rows = rows.scores.shape
        weighted = rows.residuals * rows.weights if len(rows.weights) else rows.residuals
        squares = np.einsum("ij,ij->i", weighted, rows.residuals)
        curvature = (rows.curvatures * rows.weights if len(rows.weights) else rows.curvatures).sum(axis=1)
        for tree, totals in enumerate(zip(squares.tolist(), curvature.tolist(), strict=True)):
            rows.units[tree] = units_for(n_rows, *totals)
        return rows.units[:n_trees]

    def _grow(self, units: Records, space: Workspace) -> None:
        n_trees, directions = len(units), self._setting.tree.directions
        rows, state = self._room.rows, self._room.state
        rows.jobs[:n_trees] = [(tree, tree, 0, 0, tree, tree, -1, 0) for tree in range(n_trees)]
        self.crew.run(rows, PLANT, n_trees)
        n_trials = best_first.open_roots(state, units, rows.histograms, rows.offsets, self._room.trials)
        trials = self._room.trials[:n_trials]
        if self._choices:
            trials = self._choices.at_roots(n_trees, trials)
        while True:
            self._search(trials, space)
            wanted = self._room.wanted[: self._next_to_split(state, n_trees, self._room.wanted)]
            if not len(wanted):
                return
            first, n_free, *_ = state.counters.tolist()
            if first + 2 * len(wanted) > len(state.nodes) or len(wanted) > n_free:
                self._room.extend(2 * len(wanted), len(wanted))
                rows, state = self._room.rows, self._room.state
            n_trials = best_first.sprout(
                state, units, rows.histograms, rows.offsets, rows.sides, wanted, rows.jobs, self._room.trials
            )
            self.crew.run(rows, SPLIT_ROWS, len(wanted))
            trials = self._room.trials[:n_trials]
            if self._choices:
                trials = self._choices.below(wanted, state.splits["feature"][wanted], trials)
            if directions is not None:
                assert self._room.layer.bounds is not None
                children = slice(first, first + 2 * len(wanted))
                self._room.layer.bounds[:, children] = monotonic.bound_children(
                    self._room.layer, state.splits[wanted], directions, state.nodes[children]
                )

    def _search(self, trials: Records, space: Workspace) -> None:
        rows, state, parts = self._room.rows, self._room.state, [trials]
        n_features = len(rows.columns)
        if (
            self._threads > 1
            and len(trials) * rows.histograms.shape[1] // 2 > n_features * _BINS_WORTH_A_THREAD
        ):
            self.crew.dismiss()
            contests = trials["contest"]
            starts = [span.start for span in spans(len(trials), self._threads)[1:]]
            parts = np.split(trials, contests.searchsorted(contests[starts]))
        line_up = partial(self._line_up, state, rows)
        found = best_of_trials(
            self._batch, self._room.layer, parts, line_up, space, n_features > FEATURES_A_CONTEST
        )
        best_first.note_splits(state, self._setting.tree.features, rows.sides, *found)

    @staticmethod
    def _line_up(state: Buds, rows: Rows, trials: Records, first: int, space: Workspace) -> tuple[int, int]:
        return line_up_bins(
            state.limits,
            rows.units,
            state.nodes,
            state.buds,
            rows.histograms,
            rows.offsets,
            trials,
            first,
            BLOCK_SIZE,
            space.entries,
            space.lines,
        )

    def _settle(self, units: Records) -> tuple[Records, Records]:
        """Gives the leaves their values, and adds those to the scores. Returns the nodes and their levels."""
        rows, state, setting = self._room.rows, self._room.state, self._setting
        n_grown = int(state.counters[N_NODES])
        nodes, sources = np.zeros(n_grown, NODE), np.empty(n_grown, np.int64)
        levels = np.empty(n_grown // 2 * setting.most_levels, LEVEL)
        n_nodes, n_levels = harvest.harvest(
            state,
            len(units),
            setting.tree.features,
            rows.sides,
            setting.bins.end_rows,
            setting.codes,
            sources,
            nodes,
            levels,
        )
        nodes, sources = nodes[:n_nodes], sources[:n_nodes]
        if isinstance(self._loss, Pinball):
            nodes["value"] = self._quantiles(self._loss, nodes, sources)
        n_leaves = harvest.list_leaves(
            nodes, sources, self._loss.longest_step, setting.params.learning_rate, rows.jobs
        )
        self.crew.run(rows, SETTLE, n_leaves)
        harvest.summarise(nodes, units, rows.leaf_sums, n_leaves, setting.mean_weight)
        return nodes, levels[:n_levels].copy()

    def _quantiles(self, loss: Pinball, nodes: Records, sources: Ints) -> Floats:
        """Of the errors in each leaf. They replace values that growth kept monotonic, so are bound anew."""
        errors, order = loss.target - self.scores[0] + 0.0, self._room.rows.order[0]
        directions, values = self._setting.tree.directions, np.zeros(len(nodes))
        for node in np.flatnonzero((nodes["n_children"] == 0) | (directions is not None)):
            own = np.concatenate(
                [order[start:stop] for start, stop in self._room.rows.spans[sources[node]].tolist()]
            )
            if loss.weights is not None:
                own.sort()  # or the order of summing the weights would depend on the shards
            values[node] = loss.quantile_of(
                errors.take(own), None if loss.weights is None else loss.weights[own]
            )
        if directions is not None:
            monotonic.hold_in_order(nodes, directions, values)
        return values
