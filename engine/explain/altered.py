"""The trees' sums for rows that have one feature altered, without sending each row down afresh."""

from collections.abc import Callable
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints, Mask, for_kernel, offsets_of
from engine.explain.flat import flat_outputs, flat_splits
from engine.kernel import inlined, int64, kernel, uint64
from engine.model.levels import child_of_level
from engine.model.model import Model
from engine.predict import Predictor
from engine.predict.sums import empty_sums, n_scores

MOST_POINTS = 63  # a set of points is the bits of an int64


def sums_on_grid(model: Model, feature: int, grid: Floats) -> Callable[[Floats], Floats]:
    """What gives (rows, points, outputs), with the feature at each point of the grid.

    A row goes down each tree once for all the points together, forking only where the feature is tested.
    """
    trees, start = model.trees, empty_sums(model, len(grid)).T
    splits, outputs = flat_splits(trees), flat_outputs(trees, n_scores(model))
    takers = np.zeros(len(trees.n_children), np.int64)
    _deal_points(splits, feature, for_kernel(grid), takers)

    def sums_of(values: Floats) -> Floats:
        sums, waiting = start[None].repeat(len(values), axis=0), np.empty((len(grid) + 1, 2), np.int64)
        _add_leaves(splits, outputs, trees.roots, feature, takers, for_kernel(values), waiting, sums)
        return sums.transpose(0, 2, 1)

    return sums_of


class RoutedRows:
    """Rows that have been down the trees. With a new column, one moves only from where its path parts."""

    def __init__(self, predictor: Predictor, values: Floats) -> None:
        trees = predictor.model.trees
        self._values, self._sums = for_kernel(values), predictor.scores(values)
        self._start = empty_sums(predictor.model, 1)
        self._splits, self._outputs = flat_splits(trees), flat_outputs(trees, n_scores(predictor.model))
        leaves = np.ascontiguousarray(predictor.leaves(values), np.uint32)
        starts, stops = np.zeros((2, len(trees.parent)), np.int64)
        rows = np.empty(leaves.size, np.uint32)
        _group_by_node(leaves, trees.parent, starts, stops, rows)
        self._passing = trees.parent, starts, stops, rows, leaves

        is_reached = stops > starts
        is_reached[trees.roots] = False
        (children,) = is_reached.nonzero()
        tested = trees.feature[trees.parent[children]]
        self._children = children[tested.argsort(kind="stable")]
        self._edges = offsets_of(np.bincount(tested, minlength=values.shape[1]))

    def sums_with(self, feature: int) -> Callable[[Floats], Floats] | None:
        """What gives (rows, outputs) for a column in place of the feature's own. None if no path tests it."""
        children = self._children[self._edges[feature] : self._edges[feature + 1]]
        if not len(children):
            return None
        is_tested = np.zeros(len(self._values), bool)
        _mark_rows(self._passing, children, is_tested)
        tested = is_tested.nonzero()[0].astype(np.uint32)
        start = np.where(is_tested[:, None], self._start, self._sums)

        def sums_of(column: Floats) -> Floats:
            sums, room = start.copy(), np.empty((2, len(column) + 1), np.uint32)
            _reroute(
                self._splits, self._outputs, self._passing, children, tested, self._values, column, room, sums
            )
            return sums

        return sums_of


@kernel
def _deal_points(splits: Any, varied: int, grid: Floats, takers: Ints) -> None:
    """For each child of a split on the feature, the points that take its branch."""
    n_children, feature = splits[1:3]
    for node in range(len(n_children)):
        if n_children[node] and feature[node] == varied:
            for point in range(len(grid)):
                takers[_child(splits, node, grid[point])] |= 1 << point


@kernel
def _add_leaves(
    splits: Any,
    outputs: Any,
    roots: Ints,
    varied: int,
    takers: Ints,
    values: Floats,
    waiting: Ints,
    sums: Floats,
) -> None:
    """Adds to `sums`, (rows, outputs, points). Forks hold no point in common, so few can be waiting."""
    first_child, n_children, feature = splits[:3]
    offsets, columns, amounts = outputs
    for root in roots:
        for row in range(len(values)):
            waiting[0, 0], waiting[0, 1], n_waiting = root, -1 ^ (-1 << sums.shape[2]), 1
            while n_waiting:
                n_waiting -= 1
                node, points = waiting[n_waiting, 0], waiting[n_waiting, 1]
                while n_children[node] and feature[node] != varied:
                    node = int64(_child(splits, node, values[row, feature[node]]))
                for child in range(first_child[node], first_child[node] + n_children[node]):
                    waiting[n_waiting, 0], waiting[n_waiting, 1] = child, points & takers[child]
                    n_waiting += points & takers[child] != 0
                if not n_children[node]:
                    for listed in range(offsets[node], offsets[node + 1]):
                        amount, by_point = amounts[listed], sums[row, columns[listed]]
                        for point in range(len(by_point)):
                            by_point[point] += amount if points >> point & 1 else 0.0


@kernel
def _group_by_node(leaves: Ints, parent: Ints, starts: Ints, stops: Ints, rows: Ints) -> None:
    """Lists each tree's rows in turn, so that `rows[starts[node] : stops[node]]` pass through the node."""
    for leaf in leaves.flat:
        stops[leaf] += 1
    for node in range(len(parent) - 1, -1, -1):
        if parent[node] != node:
            stops[parent[node]] += stops[node]
    n_listed = 0
    for node in range(len(parent)):
        count = stops[node]
        if parent[node] == node:
            starts[node], n_listed = n_listed, n_listed + count
        else:
            starts[node] = stops[parent[node]]
            stops[parent[node]] += count
        stops[node] = starts[node]
    for ends in leaves:
        for row, leaf in enumerate(ends):
            rows[stops[leaf]] = row
            stops[leaf] += 1


@kernel
def _mark_rows(passing: Any, nodes: Ints, marks: Mask) -> None:
    _, starts, stops, rows, _ = passing
    for node in nodes:
        for row in rows[starts[node] : stops[node]]:
            marks[row] = True


@kernel
def _reroute(
    splits: Any,
    outputs: Any,
    passing: Any,
    children: Ints,
    summed: Ints,
    values: Floats,
    column: Floats,
    room: Ints,
    sums: Floats,
) -> None:
    """Adds up the rows `summed` in tree order, so that classes tie just where they do in a prediction.

    `children` ascend, and hang from the splits on the altered feature.
    """
    n_children, feature = splits[1:3]
    offsets, columns, amounts = outputs
    parent, starts, stops, rows, leaves = passing
    at, moving = room[0], room[1]
    varied, place = feature[parent[children[0]]], 0
    for tree, ends in enumerate(leaves):
        for row in range(len(ends)):
            at[row] = ends[row]
        n_moving = uint64(0)
        while place < len(children) and starts[children[place]] < (tree + 1) * len(ends):
            child, split = uint64(children[place]), uint64(parent[children[place]])
            for row in rows[starts[child] : stops[child]]:
                taken = _child(splits, split, column[row])
                parts_here = (taken != child) & (at[row] == ends[row])
                at[row], moving[n_moving] = taken if parts_here else at[row], row
                n_moving += uint64(parts_here & (n_children[taken] > 0))
            place += 1

        while n_moving:  # the rows step together, so that the processor overlaps their waits for memory
            stepping, n_moving = moving[:n_moving], uint64(0)
            for row in stepping:
                tested = feature[at[row]]
                own, altered = values[row, uint64(tested)], column[row]
                taken = _child(splits, uint64(at[row]), altered if tested == varied else own)
                at[row], moving[n_moving] = taken, row
                n_moving += uint64(n_children[taken] > 0)

        for row in summed:
            for listed in range(uint64(offsets[at[row]]), uint64(offsets[at[row] + uint64(1)])):
                sums[row, uint64(columns[listed])] += amounts[listed]


@inlined
def _child(splits: Any, node: int, value: float) -> Any:
    first_child, _, _, missing_child, threshold, offsets, codes, children = splits
    position = missing_child[node] if value != value else value > threshold[node]
    if len(codes) and offsets[node] < offsets[uint64(node) + uint64(1)]:
        first, size = offsets[node], offsets[uint64(node) + uint64(1)] - offsets[node]
        position = child_of_level(codes, children, first, size, value, missing_child[node])
    return uint64(first_child[node] + position)
