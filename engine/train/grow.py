"""The growth loop: every open node of a batch of trees splits, a level at a time."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints, Records
from engine.model.trees import Trees
from engine.threads import checkpoint, spans
from engine.train import monotonic
from engine.train.assemble import Piece, assemble
from engine.train.choose import best_splits
from engine.train.frontier import NO_SPLITS, Batch, Layer
from engine.train.gain_limits import GainLimits
from engine.train.line_up import presort
from engine.train.partition import partition, partition_keys
from engine.train.records import CLASS_COUNT, NODE, SAMPLE
from engine.train.setting import Setting
from engine.train.summary import plant, summarise
from engine.train.workspace import Workspace, borrow_workspace, release_large_workspaces, run_with_workspaces

Progress = Callable[[float], None]

# Waking a thread costs about as much as lining up this many cells.
_CELLS_WORTH_A_THREAD = 60_000
# Each part of a layer that grows apart repeats the fixed cost of every step below it.
_CELLS_WORTH_A_PART = 250_000
_PARTS_A_THREAD = 4
_CELLS_IN_CACHE = 400_000  # samples times the features that a node draws
_UNWEIGHTED = np.empty(0)


class Root(NamedTuple):
    """What one tree grows from."""

    rows: Ints  # in the order of `Setting.rows`
    weights: Floats | None
    seed: int
    bounds: tuple[float, float] = (-np.inf, np.inf)


def grow(
    setting: Setting,
    roots: Sequence[Root],
    threads: int = 1,
    progress: Progress | None = None,
    pool: Ints | None = None,
) -> Trees:
    """A tree from each root, split on the features in `pool`, by default all.

    Limits on gain and leaves only spare it needless work: `engine.train.prune` applies them exactly.
    """
    pieces = _Growth(setting, roots, pool, progress).run(threads)
    release_large_workspaces()
    return assemble(setting, pieces, len(roots))


def best_score(setting: Setting, root: Root, pool: Ints) -> float:
    """What the root's split is ranked by, where there is one. Only scores at one node compare."""
    growth = _Growth(setting, [root], pool, None)
    with borrow_workspace(growth.batch.room) as space:
        return float(best_splits(growth.batch, growth.top, np.tile(pool, 2), space, 1).splits["score"][0])


class _Growth:
    def __init__(
        self, setting: Setting, roots: Sequence[Root], pool: Ints | None, progress: Progress | None
    ) -> None:
        examples = setting.ranked.examples
        self.progress, self.n_classes = progress, len(examples.classes or ())
        self.n_codes = max(len(feature.levels) for feature in examples.features) + 1
        self.pieces: list[Piece] = []
        self.settled = 0  # samples that have reached their leaf

        sizes = [len(root.rows) for root in roots]
        samples, nodes = np.empty(sum(sizes), SAMPLE), np.zeros(len(roots), NODE)
        for tree, (root, start) in enumerate(zip(roots, accumulate(sizes, initial=0), strict=False)):
            weights = _UNWEIGHTED if root.weights is None else root.weights
            plant(
                nodes,
                tree,
                np.uint64(root.seed),
                samples,
                start,
                root.rows,
                weights,
                examples.target,
                self.n_classes > 0,
            )
        self.batch = Batch(
            setting,
            samples,
            np.empty((len(setting.presorted), len(samples)), np.int64),
            np.empty(len(samples), np.uint32),
            np.arange(len(examples.features)) if pool is None else pool,
            max(*sizes, self.n_codes),
        )
        counts = self._room_for_counts(len(nodes), len(samples))
        n_counts, n_open, open_samples = summarise(setting.rules, nodes, 0, samples, counts)
        self.top = Layer(0, nodes, counts[:n_counts], n_open, open_samples)
        if setting.directions is not None:
            self.top.bounds = np.array([root.bounds for root in roots]).T
        self.limits = GainLimits.if_any(setting, self.top)

    def run(self, threads: int) -> list[Piece]:
        """Threads share each step near the root, until there are enough nodes to grow subtrees apart."""
        batch, layer = self.batch, self.top
        setting = batch.setting
        cells = layer.open_samples * setting.n_drawn
        threads = threads if cells > _CELLS_WORTH_A_THREAD else 1
        n_parts = threads * min(max(cells // _CELLS_WORTH_A_PART // threads, 1), _PARTS_A_THREAD)
        parts: list[Layer] = []
        with borrow_workspace(batch.room) as space:
            run_with_workspaces(self._presort, spans(len(batch.keys), threads), space, threads)
            while threads > 1 and layer.open_samples * setting.n_drawn > _CELLS_WORTH_A_THREAD:
                even_enough = layer.open_samples * min(2 / n_parts, 1.15 / threads)
                if setting.params.max_leaf_nodes is None and (parts := layer.parts(n_parts, even_enough)):
                    break
                layer = self._step(layer, np.tile(batch.pool, 2), space, threads)
        room = batch.room
        if parts:  # they need less than the root did, and their many nodes are about to need more
            release_large_workspaces()
            room = max(min(room, parts[0].open_samples), self.n_codes)
        with borrow_workspace(room) as space:
            run_with_workspaces(self._grow_apart, parts or [layer], space, threads)
        return self.pieces

    def _grow_apart(self, layer: Layer, space: Workspace) -> None:
        """A large layer is halved, and each half grown to its end while its samples stay in the cache."""
        setting, pool = self.batch.setting, np.concatenate([self.batch.pool] * 2)
        # Never 0, however wide the table: each half must be smaller than the whole.
        most = _CELLS_IN_CACHE / setting.n_drawn if setting.params.max_leaf_nodes is None else np.inf
        waiting = [layer]
        while waiting:
            layer = waiting.pop()
            if not layer.n_open:
                self._keep(layer, NO_SPLITS.levels)
            elif layer.open_samples > most and (halves := layer.parts(2, layer.open_samples - most / 4)):
                waiting += halves
            else:
                waiting.append(self._step(layer, pool, space, 1))

    def _step(self, layer: Layer, pool: Ints, space: Workspace, threads: int) -> Layer:
        checkpoint()
        batch = self.batch
        setting = batch.setting
        splits, levels = best_splits(batch, layer, pool, space, threads)
        self._keep(layer, levels)
        children = np.zeros(splits["n_children"].sum() if setting.multiway else 2 * len(splits), NODE)
        counts, depth = self._room_for_counts(len(children), layer.open_samples), layer.depth + 1
        n_counts, n_open, open_samples = partition(
            setting.rules,
            setting.features,
            layer.nodes,
            splits,
            levels,
            setting.ranked.ranks,
            batch.keys,
            setting.values,
            batch.samples,
            batch.moves,
            space.for_partition,
            depth,
            children,
            counts,
        )
        below = Layer(depth, children, counts[:n_counts], n_open, open_samples)
        if setting.directions is not None:
            below.bounds = monotonic.bound_children(layer, splits, setting.directions, children)
        if self.limits and len(splits):
            self.limits.close_hopeless(layer, splits, below)
        if len(batch.keys) and threads == 1:
            partition_keys(children, batch.moves, batch.keys, space.spare_keys)
        elif len(batch.keys):
            run_with_workspaces(
                partial(self._move_keys, children), spans(len(batch.keys), threads), space, threads
            )
        if self.progress:
            self.settled += layer.open_samples - below.open_samples
            self.progress(self.settled / len(batch.samples))
        return below

    def _room_for_counts(self, n_nodes: int, n_samples: int) -> Records:
        return np.empty(min(n_nodes * self.n_classes, n_samples), CLASS_COUNT)

    def _keep(self, layer: Layer, levels: Records) -> None:
        if len(layer.nodes):
            self.pieces.append(
                Piece(layer.depth, layer.nodes["start"].item(0), layer.nodes, layer.counts, levels)
            )

    def _presort(self, span: slice, space: Workspace) -> None:
        setting, samples, keys = self.batch[:3]
        presort(
            self.top.nodes,
            samples,
            setting.ranked.ranks,
            setting.presorted[span],
            keys[span],
            space.for_line_up,
        )

    def _move_keys(self, children: Records, span: slice, space: Workspace) -> None:
        partition_keys(children, self.batch.moves, self.batch.keys[span], space.spare_keys)
