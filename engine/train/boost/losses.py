"""What boosting lowers. Scores, residuals and curvatures are (scores, rows).

A residual is the loss's slope, negated, and a curvature its second derivative.
"""

import math

import numpy as np

from engine.arrays import Floats
from engine.kernel import kernel
from engine.model.model import Link
from engine.params import BoostingParams
from engine.train.criteria import x_log_x

_LEAST_SHARE = 1e-15  # of a class that no training row has


class Loss:
    name = "squared_error"
    link: Link = "identity"
    # Where curvature vanishes, a Newton step overshoots without bound.
    longest_step = math.inf

    def __init__(self, target: Floats, weights: Floats | None) -> None:
        self.target, self.weights = target, weights

    def baseline(self) -> Floats:
        """The best constant scores."""
        # Shifted, so that a constant target's mean is exact.
        return np.array([self.target[0] + np.average(self.target - self.target[0], weights=self.weights)])

    def slopes(self, scores: Floats, residuals: Floats, curvatures: Floats) -> None:
        """Leaves `curvatures` alone if they are all 1."""
        np.subtract(self.target, scores, residuals)

    def mean(self, scores: Floats) -> float:
        return float(np.average(self._by_row(scores), weights=self.weights))

    def _by_row(self, scores: Floats) -> Floats:
        return np.asarray((self.target - scores[0]) ** 2)


class Pinball(Loss):
    """Its slope says only which way to go, so each leaf takes a quantile of its rows' errors."""

    name = "quantile"

    def __init__(self, target: Floats, weights: Floats | None, quantile: float) -> None:
        super().__init__(target, weights)
        self.quantile = quantile

    def baseline(self) -> Floats:
        return np.array([self.quantile_of(self.target, self.weights)])

    def slopes(self, scores: Floats, residuals: Floats, curvatures: Floats) -> None:
        np.subtract(self.target, scores, residuals)
        np.sign(residuals, residuals)
        residuals.clip(self.quantile - 1, self.quantile, residuals)

    def quantile_of(self, values: Floats, weights: Floats | None) -> float:
        if weights is not None:
            return float(np.quantile(values, self.quantile, weights=weights, method="inverted_cdf"))
        place = math.ceil(self.quantile * len(values)) - 1
        return float(np.partition(values, place)[place])

    def _by_row(self, scores: Floats) -> Floats:
        errors = self.target - scores[0]
        return np.asarray(np.maximum(self.quantile * errors, (self.quantile - 1) * errors))


class Absolute(Pinball):
    name = "absolute_error"

    def _by_row(self, scores: Floats) -> Floats:
        return 2 * super()._by_row(scores)


class Poisson(Loss):
    name = "poisson"
    link = "log"
    longest_step = 5.0

    def baseline(self) -> Floats:
        return np.log([np.average(self.target, weights=self.weights)])

    def slopes(self, scores: Floats, residuals: Floats, curvatures: Floats) -> None:
        np.exp(scores, curvatures)
        np.subtract(self.target, curvatures, residuals)

    def _by_row(self, scores: Floats) -> Floats:
        """The deviance."""
        return np.asarray(2 * (x_log_x(self.target) - self.target * (scores[0] + 1) + np.exp(scores[0])))


class TwoClasses(Loss):
    name = "log_loss"
    link = "logit"
    longest_step = 10.0

    def baseline(self) -> Floats:
        return np.diff(_log_shares(self.target, self.weights, 2))

    def slopes(self, scores: Floats, residuals: Floats, curvatures: Floats) -> None:
        with np.errstate(over="ignore"):
            np.exp(scores, residuals)
        _from_odds(self.target, residuals[0], curvatures[0])

    def _by_row(self, scores: Floats) -> Floats:
        against = scores[0] * (1 - 2 * self.target)
        return np.asarray(np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against))))


class ManyClasses(Loss):
    name = "log_loss"
    link = "softmax"
    longest_step = TwoClasses.longest_step

    def __init__(self, target: Floats, weights: Floats | None, n_classes: int) -> None:
        super().__init__(target, weights)
        self._n_classes = n_classes
        self._own = target.astype(np.intp) * len(target) + np.arange(len(target))

    def baseline(self) -> Floats:
        logs = _log_shares(self.target, self.weights, self._n_classes)
        return np.asarray(logs - logs.mean())

    def slopes(self, scores: Floats, residuals: Floats, curvatures: Floats) -> None:
        odds = np.exp(np.subtract(scores, scores.max(axis=0), residuals), residuals)
        odds *= -1 / odds.sum(axis=0)  # now the probabilities, negated
        np.add(residuals, 1, curvatures)
        curvatures *= residuals
        # Friedman's factor: the classes' trees step together, and only their differences count.
        curvatures *= -self._n_classes / max(self._n_classes - 1, 1)
        residuals.ravel()[self._own] += 1

    def _by_row(self, scores: Floats) -> Floats:
        shifted = np.subtract(scores, scores.max(axis=0), order="C")
        return np.asarray(np.log(np.exp(shifted).sum(axis=0)) - shifted.take(self._own))


def loss_of(params: BoostingParams, n_classes: int, target: Floats, weights: Floats | None) -> Loss:
    """A regression has no classes."""
    if n_classes:
        return TwoClasses(target, weights) if n_classes == 2 else ManyClasses(target, weights, n_classes)
    if params.loss == "absolute_error":
        return Absolute(target, weights, 0.5)
    if params.loss == "quantile":
        return Pinball(target, weights, params.quantile or 0.5)
    return Poisson(target, weights) if params.loss == "poisson" else Loss(target, weights)


def _log_shares(codes: Floats, weights: Floats | None, n_classes: int) -> Floats:
    totals = np.bincount(codes.astype(np.intp), weights, n_classes)
    return np.asarray(np.log(np.maximum(totals / totals.sum(), _LEAST_SHARE)))


@kernel
def _from_odds(target: Floats, residuals: Floats, curvatures: Floats) -> None:
    """`residuals` come in holding the second class's odds. NumPy would take five passes."""
    for row in range(len(target)):
        first = 1 / (1 + residuals[row])
        residuals[row], curvatures[row] = target[row] - 1 + first, first * (1 - first)
