"""Each criterion as a tally and a score.

A score function takes the weights and statistics of the sides of many cuts, and gives each side its
weight times its impurity, negated, up to terms that are the same for every cut of a node. So the
best cut is the one whose two sides add up to the most.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.train import records

_TINY = np.finfo(np.float64).tiny
_NEARLY_MINUS_ONE = np.nextafter(-1, 0)


class Criterion(NamedTuple):
    name: str  # of the impurity
    tally: int
    score: Callable[[Floats, Floats, Floats], Floats]  # weights, statistics, and room for the result
    penalty: float = 0.0  # added to a side's weight, to draw its value toward 0


def criterion_for(name: str, n_classes: int) -> Criterion:
    """A regression has no classes."""
    if not n_classes:
        return _REGRESSION[name]
    # Two classes need only a sum of 0s and 1s, and their gini is twice its variance.
    if name == "gini":
        if n_classes <= 2:
            return Criterion("gini", records.TWO_CLASSES, _squared_error)
        return Criterion("gini", records.CLASS_SQUARES, _gini)
    if n_classes <= 2:
        return Criterion("entropy", records.TWO_CLASSES, _two_class_entropy)
    return Criterion("entropy", records.CLASS_LOGS, _entropy)


def gradient_criterion(l2: float, monotonic: bool) -> Criterion:
    """For boosting, where a weight is a sum of curvatures and a statistic one of residuals."""
    if not l2:
        return Criterion(
            "residual_variance", records.GRADIENTS if monotonic else records.SQUARES, _squared_error
        )

    def penalised(weights: Floats, sums: Floats, out: Floats) -> Floats:
        return _squared_error(np.add(weights, l2, out), sums, out)

    return Criterion("residual_variance", records.GRADIENTS, penalised, l2)


def x_log_x(values: Floats) -> Floats:
    logs: Floats = np.maximum(values, _TINY)
    np.log(logs, out=logs)
    logs *= values
    return logs


def _squared_error(weights: Floats, sums: Floats, out: Floats) -> Floats:
    np.divide(sums, weights, out)
    out *= sums
    return out


def _gini(weights: Floats, squares: Floats, out: Floats) -> Floats:
    return np.divide(squares, weights, out)


def _entropy(weights: Floats, logs: Floats, out: Floats) -> Floats:
    return np.subtract(logs, x_log_x(weights), out)


def _two_class_entropy(weights: Floats, sums: Floats, out: Floats) -> Floats:
    return _entropy(weights, np.add(x_log_x(sums), x_log_x(weights - sums), out), out)


def _poisson(weights: Floats, excess: Floats, out: Floats) -> Floats:
    """`excess` sums each target over the node's mean, less 1. In that form a large mean cancels nothing."""
    np.log1p(np.maximum(excess / weights, _NEARLY_MINUS_ONE), out)
    out *= weights + excess
    out -= excess
    return out


def _absolute_error(weights: Floats, errors: Floats, out: Floats) -> Floats:
    return np.negative(errors, out)


_REGRESSION = {
    "squared_error": Criterion("squared_error", records.SQUARES, _squared_error),
    "poisson": Criterion("poisson", records.POISSON, _poisson),
    "absolute_error": Criterion("absolute_error", records.MEDIANS, _absolute_error),
}
