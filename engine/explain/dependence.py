"""Partial dependence: the average prediction when every row is given the same value of one feature."""

import numpy as np

from engine.arrays import Floats
from engine.data.columns import Feature
from engine.explain.altered import MOST_POINTS, sums_on_grid
from engine.model.model import Linear, Model
from engine.predict import Predictor
from engine.predict.sums import n_scores, outputs_of
from engine.threads import run_each, thread_count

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
    passes = (grid[start : start + MOST_POINTS] for start in range(0, len(grid), MOST_POINTS))
    return np.concatenate(
        [_of_trees(model, values, feature, each, shares, thread_count(n_jobs)) for each in passes]
    )


def _of_trees(
    model: Model, values: Floats, feature: int, grid: Floats, shares: Floats, threads: int
) -> Floats:
    sums_of = sums_on_grid(model, feature, grid)
    n_outputs = model.trees.outcomes.n_outputs * n_scores(model)

    def total(rows: slice) -> Floats:
        chunk = values[rows]
        predicted = outputs_of(model, sums_of(chunk).reshape(-1, n_outputs))
        by_row = predicted.reshape(len(chunk), -1) * shares[rows, None]
        return np.asarray(by_row.sum(axis=0).reshape(len(grid), *predicted.shape[1:]))

    size = max(1, min(_CELLS_A_CHUNK // (n_outputs * len(grid)), 512))
    chunks = [slice(first, first + size) for first in range(0, len(values), size)]
    return np.asarray(np.sum(run_each(total, chunks, threads), axis=0))
