"""Partial dependence: the average prediction when every row is given the same value of one feature.

A row goes down each tree once for all the values together, forking only where the feature is tested.
"""

from typing import Any

import numpy as np

from engine.arrays import Floats, Ints, for_kernel
from engine.data.columns import Feature
from engine.kernel import inlined, kernel
from engine.model.model import Linear, Model
from engine.predict import Predictor
from engine.predict.sums import empty_sums, n_scores, outputs_of
from engine.threads import run_each, thread_count

_POINTS_A_PASS = 63  # a set of points is the bits of an int64
_CELLS_A_CHUNK = 2**17
_TAIL = 0.01


def grid_of(feature: Feature, column: Floats, n_points: int) -> Floats:
    """Values to try: all that the rows hold, or else evenly spaced quantiles or the commonest levels.

    A missing value comes last, if any row has one.
    """
    present = column[~np.isnan(column)]
    grid, counts = np.unique(present, return_counts=True)
    if feature.type == "boolean":
        grid = np.array([0.0, 1.0])
    elif len(grid) > n_points and feature.type == "category":
        grid = np.sort(grid[np.argsort(-counts, kind="stable")[:n_points]])
    elif len(grid) > n_points:
        shares = np.linspace(_TAIL, 1 - _TAIL, n_points)
        quantiles = np.unique(np.quantile(present, shares, method="inverted_cdf"))
        if 2 * len(quantiles) < n_points:  # most rows hold one value, which would hide all the others
            quantiles = np.union1d(quantiles, np.quantile(grid, shares[::2], method="inverted_cdf"))
        grid = quantiles
    return grid if len(present) == len(column) else np.append(grid, np.nan)


def partial_dependence(
    model: Model,
    values: Floats,
    feature: int,
    grid: Floats,
    weights: Floats | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """(points, classes) of mean probabilities, or for regression (points,) of mean values."""
    shares = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    if isinstance(model.body, Linear):
        predictor, altered, means = Predictor(model), values.copy(), []
        for value in grid:
            altered[:, feature] = value
            means.append(shares @ predictor.outputs(altered))
        return np.array(means)
    passes = (grid[start : start + _POINTS_A_PASS] for start in range(0, len(grid), _POINTS_A_PASS))
    return np.concatenate(
        [_of_trees(model, values, feature, each, shares, thread_count(n_jobs)) for each in passes]
    )


def _of_trees(
    model: Model, values: Floats, feature: int, grid: Floats, shares: Floats, threads: int
) -> Floats:
    trees = model.trees
    narrow = (trees.n_children, trees.feature, trees.missing_child, trees.level_codes, trees.level_children)
    splits = (
        trees.first_child,
        trees.threshold,
        trees.level_offsets,
        *(each.astype(np.int32) for each in narrow),
    )
    takers = np.zeros(len(trees.n_children), np.int64)
    _deal_points(splits, feature, for_kernel(grid), takers)
    offsets, columns, amounts = trees.outcomes.sparse_outputs
    if n_scores(model) > 1:
        columns = trees.tree_of_node % n_scores(model)
    outputs, start = (offsets, columns.astype(np.int32), amounts), empty_sums(model, len(grid)).T.copy()

    def total(rows: slice) -> Floats:
        chunk = for_kernel(values[rows])
        sums, waiting = np.tile(start, (len(chunk), 1, 1)), np.empty((len(grid) + 1, 2), np.int64)
        _add_leaves(splits, outputs, trees.roots, feature, takers, chunk, waiting, sums)
        predicted = outputs_of(model, sums.transpose(0, 2, 1).reshape(-1, len(start)))
        by_row = predicted.reshape(len(chunk), -1) * shares[rows, None]
        return np.asarray(by_row.sum(axis=0).reshape(len(grid), *predicted.shape[1:]))

    size = max(1, min(_CELLS_A_CHUNK // start.size, 512))
    chunks = [slice(first, first + size) for first in range(0, len(values), size)]
    return np.asarray(np.sum(run_each(total, chunks, threads), axis=0))


@kernel
def _deal_points(splits: Any, varied: int, grid: Floats, takers: Ints) -> None:
    """For each child of a split on the feature, the points that take its branch."""
    n_children, feature = splits[3:5]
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
    first_child, _, _, n_children, feature = splits[:5]
    offsets, columns, amounts = outputs
    for root in roots:
        for row in range(len(values)):
            waiting[0, 0], waiting[0, 1], n_waiting = root, -1 ^ (-1 << sums.shape[2]), 1
            while n_waiting:
                n_waiting -= 1
                node, points = waiting[n_waiting, 0], waiting[n_waiting, 1]
                while n_children[node] and feature[node] != varied:
                    node = _child(splits, node, values[row, feature[node]])
                for child in range(first_child[node], first_child[node] + n_children[node]):
                    waiting[n_waiting, 0], waiting[n_waiting, 1] = child, points & takers[child]
                    n_waiting += points & takers[child] != 0
                if not n_children[node]:
                    for listed in range(offsets[node], offsets[node + 1]):
                        amount, by_point = amounts[listed], sums[row, columns[listed]]
                        for point in range(len(by_point)):
                            by_point[point] += amount if points >> point & 1 else 0.0


@inlined
def _child(splits: Any, node: int, value: float) -> Any:
    first_child, threshold, offsets, _, _, missing_child, codes, children = splits
    if value != value:
        return first_child[node] + missing_child[node]
    first, size = offsets[node], offsets[node + 1] - offsets[node]
    if not size:
        return first_child[node] + (value > threshold[node])
    while size > 1:
        half = size >> 1
        first += half * (codes[first + half] <= value)
        size -= half
    return first_child[node] + (children[first] if codes[first] == value else missing_child[node])
