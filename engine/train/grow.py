"""The growth loop: every open node of a batch of trees splits, a level at a time."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints, Records, offsets_of
from engine.model.trees import Trees
from engine.threads import run_each, spans
from engine.train import monotonic
from engine.train.assemble import Pieces, assemble
from engine.train.choose import best_splits
from engine.train.frontier import Batch, Layer
from engine.train.gain_limits import GainLimits
from engine.train.line_up import presort
from engine.train.partition import partition, partition_keys
from engine.train.records import CLASS_COUNT, LEVEL, NODE, SAMPLE
from engine.train.setting import Setting
from engine.train.summary import summarise
from engine.train.workspace import Workspace, borrow_workspace

Progress = Callable[[float], None]

# Waking a thread costs about as much as lining up this many cells.
_CELLS_WORTH_A_THREAD = 60_000
# Each part of a layer that grows apart repeats the fixed cost of every step below it.
_CELLS_WORTH_A_PART = 250_000
_PARTS_A_THREAD = 4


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
    pieces = Pieces()
    _Growth(setting, roots, pool, pieces, progress).run(threads)
    return assemble(setting, pieces, len(roots))


def best_score(setting: Setting, root: Root, pool: Ints) -> float:
    """What the root's split is ranked by, where there is one. Only scores at one node compare."""
    growth = _Growth(setting, [root], pool, Pieces(), None)
    with borrow_workspace(growth.batch.room) as space:
        return float(best_splits(growth.batch, growth.top, np.tile(pool, 2), space, 1).splits["score"][0])


class _Growth:
    def __init__(
        self,
        setting: Setting,
        roots: Sequence[Root],
        pool: Ints | None,
        pieces: Pieces,
        progress: Progress | None,
    ) -> None:
        self.pieces, self.progress = pieces, progress
        examples = setting.ranked.examples
        self.n_classes = len(examples.classes or ())
        sizes = [len(root.rows) for root in roots]
        edges = offsets_of(np.array(sizes))
        samples = np.zeros(edges[-1], SAMPLE)
        for root, start, stop in zip(roots, edges, edges[1:], strict=False):
            own = samples[start:stop]
            own["row"], own["target"] = root.rows, examples.target.take(root.rows)
            own["weight"] = 1 if root.weights is None else root.weights
        self.batch = Batch(
            setting,
            samples,
            np.empty((len(setting.presorted), len(samples)), np.int64),
            np.empty(len(samples), np.int64),
            np.arange(len(examples.features)) if pool is None else pool,
            max(*sizes, *(len(feature.levels) + 1 for feature in examples.features)),
        )

        nodes = np.zeros(len(roots), NODE)
        nodes["start"], nodes["stop"], nodes["tree"] = edges[:-1], edges[1:], np.arange(len(roots))
        nodes["seed"] = np.array([root.seed for root in roots], np.uint64)
        self.top, counts = self._summarised(nodes, 0, len(samples))
        if setting.directions is not None:
            self.top.bounds = np.array([root.bounds for root in roots]).T
        self.limits = GainLimits.if_any(setting, self.top, counts)
        self.settled = 0

    def run(self, threads: int) -> None:
        """Threads share each step near the root, until there are enough nodes to grow subtrees apart."""
        batch, layer = self.batch, self.top
        setting = batch.setting
        cells = layer.open_samples * setting.n_drawn
        threads = threads if cells > _CELLS_WORTH_A_THREAD else 1
        self._by_presorted(
            lambda span, space: presort(
                layer.nodes,
                batch.samples,
                setting.ranked.ranks,
                setting.presorted[span],
                batch.keys[span],
                space.for_line_up,
            ),
            threads,
        )
        n_parts = threads * min(max(cells // _CELLS_WORTH_A_PART // threads, 1), _PARTS_A_THREAD)
        parts = [layer]
        while threads > 1 and layer.open_samples * setting.n_drawn > _CELLS_WORTH_A_THREAD:
            if setting.params.max_leaf_nodes is None and (parts := _even_parts(layer, n_parts, threads)):
                break
            with borrow_workspace(batch.room) as space:
                layer = self._step(layer, np.tile(batch.pool, 2), space, threads)
            parts = [layer]
        run_each(self._grow_apart, parts, threads)

    def _grow_apart(self, layer: Layer) -> None:
        pool = np.concatenate([self.batch.pool] * 2)
        with borrow_workspace(self.batch.room) as space:
            while layer.n_open:
                layer = self._step(layer, pool, space, 1)

    def _step(self, layer: Layer, pool: Ints, space: Workspace, threads: int) -> Layer:
        batch = self.batch
        setting = batch.setting
        splits, levels = best_splits(batch, layer, pool, space, threads)
        if not len(splits):
            return Layer(layer.depth + 1, layer.nodes[:0], 0, 0)

        children = np.zeros(splits["n_children"].sum() if setting.multiway else 2 * len(splits), NODE)
        applied = np.empty(len(levels), LEVEL)
        n_applied = partition(
            setting.features,
            layer.nodes,
            splits,
            levels,
            setting.ranked.ranks,
            batch.samples,
            batch.moves,
            space.for_partition,
            children,
            applied,
        )
        if n_applied:
            self.pieces.levels[layer.depth, int(layer.nodes[0]["start"])] = applied[:n_applied]
        below, counts = self._summarised(children, layer.depth + 1, layer.open_samples)
        if setting.directions is not None:
            below.bounds = monotonic.bound_children(layer, splits, setting.directions, children)
        if self.limits:
            below = self.limits.close_hopeless(layer, splits, below, counts)
        if len(batch.keys) and below.n_open:
            if threads == 1:
                partition_keys(children, batch.moves, batch.keys, space.spare_keys)
            else:
                self._by_presorted(
                    lambda span, own: partition_keys(children, batch.moves, batch.keys[span], own.spare_keys),
                    threads,
                )
        if self.progress:
            self.settled += layer.open_samples - below.open_samples
            self.progress(self.settled / len(batch.samples))
        return below

    def _summarised(self, nodes: Records, depth: int, most_samples: int) -> tuple[Layer, Records]:
        counts = np.empty(min(len(nodes) * self.n_classes, most_samples), CLASS_COUNT)
        n_counts, n_open, open_samples = summarise(
            self.batch.setting.rules, nodes, depth, self.batch.samples, counts
        )
        place = (depth, int(nodes["start"][0]))
        self.pieces.nodes[place] = nodes
        self.pieces.counts[place] = counts = counts[:n_counts]
        return Layer(depth, nodes, n_open, open_samples), counts

    def _by_presorted(self, work: Callable[[slice, Workspace], None], threads: int) -> None:
        def with_workspace(span: slice) -> None:
            with borrow_workspace(self.batch.room) as space:
                work(span, space)

        run_each(with_workspace, spans(len(self.batch.keys), threads), threads)


def _even_parts(layer: Layer, n_parts: int, threads: int) -> list[Layer]:
    """The layer in about `n_parts`, largest first, or none if they would keep the threads unevenly busy."""
    nodes = layer.nodes
    sizes = (nodes["stop"] - nodes["start"]) * nodes["open"]
    part_of_node = (sizes.cumsum() - sizes / 2) * (n_parts / layer.open_samples) // 1
    edges = [0, *(np.flatnonzero(np.diff(part_of_node)) + 1), len(nodes)]
    parts = sorted(
        (layer.part(slice(*span)) for span in pairwise(edges)), key=lambda part: -part.open_samples
    )
    return parts if parts[0].open_samples <= layer.open_samples * min(2 / n_parts, 1.15 / threads) else []
