"""The logistic baseline: standardised numbers, one-hot levels and an L2 penalty.

It is fitted by Newton's method, each step solved by conjugate gradients. That needs only products
with the table, so a category's one-hot columns are never written out.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints, offsets_of
from engine.data.examples import Examples
from engine.errors import InputError
from engine.model.model import Linear, term_counts
from engine.params import LogisticParams
from engine.predict.links import softmax
from engine.threads import checkpoint, spans
from engine.train.setting import weighted_rows

_TOLERANCE = 1e-7  # on the gradient, for each unit of weight
_MAX_INNER_STEPS = 200
_CELLS_AT_ONCE = 2**18


class _Design:
    """The table as terms, and last a term of ones for the intercept."""

    def __init__(self, examples: Examples, rows: Ints, weights: Floats) -> None:
        starts = offsets_of(np.array(term_counts(examples.features)))
        self.n_terms = int(starts[-1]) + 1
        self.centre, self.scale = np.zeros(len(examples.features)), np.ones(len(examples.features))
        is_category = np.array([feature.type == "category" for feature in examples.features])
        numbers = np.flatnonzero(~is_category)
        self._dense_terms = np.append(starts[numbers], self.n_terms - 1)
        self._dense = np.ones((len(numbers) + 1, len(rows)))
        for span in spans(len(numbers), 1 + self._dense.size // _CELLS_AT_ONCE):
            some = numbers[span]
            self._dense[span] = examples.values[:, some][rows].T
            self.centre[some], self.scale[some] = _standardise(self._dense[span], weights)
        self._rough = self._dense.astype(np.float32)
        # By category: each row's term, or `n_terms` where missing.
        self._level_terms = [
            np.fmin(examples.values[rows, position] + starts[position], self.n_terms).astype(np.intp)
            for position in np.flatnonzero(is_category)
        ]

    def times(self, coefficients: Floats) -> Floats:
        """(terms, outputs) to (rows, outputs), in the precision that it is given."""
        logits: Floats = self._like(coefficients).T @ coefficients[self._dense_terms]
        if self._level_terms:
            with_missing = np.pad(coefficients, ((0, 1), (0, 0)))
        for terms in self._level_terms:
            logits += with_missing.take(terms, axis=0)
        return logits

    def summed(self, by_row: Floats, squared: bool = False) -> Floats:
        """(rows, outputs) to (terms, outputs): the transposed product, with the terms or their squares."""
        sums, dense = np.zeros((self.n_terms + 1, by_row.shape[1])), self._like(by_row)
        sums[self._dense_terms] = (dense**2 if squared else dense) @ by_row
        for terms in self._level_terms:
            for output, column in enumerate(by_row.T):
                sums[:, output] += np.bincount(terms, column, len(sums))
        return sums[:-1]

    def _like(self, other: Floats) -> Any:
        return self._dense if other.dtype == np.float64 else self._rough


def fit_logistic(
    examples: Examples,
    rows: Ints | None,
    params: LogisticParams,
    progress: Callable[[float], None] | None = None,
) -> Linear:
    n_classes = len(examples.classes or ())
    if n_classes < 2:
        raise InputError("invalid_target", "logistic needs two classes, and the target holds one class.")
    rows, given_weights = weighted_rows(examples, rows, params)
    weights = np.ones(len(rows)) if given_weights is None else given_weights
    design = _Design(
        examples, rows, np.ones(len(rows)) if examples.weights is None else examples.weights[rows]
    )
    n_outputs = 1 if n_classes == 2 else n_classes
    own_class = (np.arange(len(rows)), examples.target[rows].astype(np.intp))
    shares = (weights / weights.sum())[:, None]
    penalty = np.full((design.n_terms, 1), 1 / params.C / weights.sum())
    penalty[-1] = 0

    def loss_at(point: Floats) -> tuple[float, Floats, Floats]:
        """The mean loss, its gradient, and the outputs' probabilities."""
        chances = softmax(design.times(point), with_baseline=n_outputs == 1)
        loss = -shares[:, 0] @ np.log(np.maximum(chances[own_class], 1e-300)) + (penalty * point**2).sum() / 2
        errors = chances.copy()
        errors[own_class] -= 1
        return loss, design.summed(shares * errors[:, -n_outputs:]) + penalty * point, chances[:, -n_outputs:]

    point = np.zeros((design.n_terms, n_outputs))
    loss, gradient, chances = loss_at(point)
    for step in range(params.max_iter):
        if np.abs(gradient).max() <= _TOLERANCE:
            break
        direction = _newton_direction(design, gradient, chances, shares, penalty)
        for halvings in range(40):
            move = direction / 2**halvings
            trial = loss_at(point + move)
            if trial[0] <= loss + 1e-4 * np.vdot(gradient, move):
                break
        if trial[0] >= loss:  # only rounding is left
            break
        point += move
        loss, gradient, chances = trial
        if progress:
            progress(1 - 0.8 ** (step + 1))
    # With many classes only the differences between intercepts matter.
    intercepts = point[-1] - (point[-1].mean() if n_outputs > 1 else 0)
    return Linear(design.centre, design.scale, point[:-1], intercepts)


def _newton_direction(
    design: _Design, gradient: Floats, chances: Floats, shares: Floats, penalty: Floats
) -> Floats:
    """It need only lead downhill, so the products that cost the most are in single precision."""
    weighted, chances = (shares * chances).astype(np.float32), chances.astype(np.float32)
    diagonal = design.summed(weighted * (1 - chances), squared=True) + penalty + 1e-12
    size = float(np.linalg.norm(gradient))
    direction, residual = np.zeros_like(gradient), -gradient
    heading = residual / diagonal
    alignment = np.vdot(residual, heading)
    for _ in range(_MAX_INNER_STEPS):
        checkpoint()
        scale = np.abs(heading).max()
        change = design.times((heading / scale).astype(np.float32))
        change -= np.einsum("ij,ij->i", chances, change)[:, None]
        curved = design.summed(np.multiply(change, weighted, change)) * scale + penalty * heading
        curvature = np.vdot(heading, curved)
        if curvature <= 0:
            break
        direction += alignment / curvature * heading
        residual -= alignment / curvature * curved
        if np.linalg.norm(residual) <= min(0.3, size**0.5) * size:  # far from the optimum, roughly will do
            break
        previous, alignment = alignment, np.vdot(residual, residual / diagonal)
        heading = residual / diagonal + alignment / previous * heading
    return direction


def _standardise(columns: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """In place, with 0 where a value is missing. Returns the means and the deviations."""
    low, high = np.nan_to_num([np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1)])
    size = np.maximum(np.maximum(-low, high), np.finfo(np.float64).tiny)
    columns /= size[:, None]  # so that neither huge nor tiny values are lost in squaring
    missing = np.isnan(columns)
    columns[missing] = 0
    totals = np.einsum("ij,j->i", ~missing, weights) if missing.any() else weights.sum()
    totals = np.maximum(totals, np.finfo(np.float64).tiny)
    mean = np.einsum("ij,j->i", columns, weights) / totals
    columns -= mean[:, None]
    columns[missing] = 0
    deviation = np.sqrt(np.einsum("ij,ij,j->i", columns, columns, weights) / totals)
    varies = (low < high) & (deviation * size > 0)
    columns *= (varies / np.where(varies, deviation, 1))[:, None]
    return np.where(low < high, mean * size, low), np.where(varies, deviation * size, 1.0)
