"""The logistic baseline: standardised numbers, one-hot levels and an L2 penalty.

It is fitted by Newton's method, each step solved by conjugate gradients. That needs only products
with the table, so a category's one-hot columns are never written out.
"""

from collections.abc import Callable

import numpy as np

from engine.arrays import Floats, Ints, offsets_of
from engine.data.examples import Examples
from engine.errors import InputError
from engine.model.model import Linear, term_counts
from engine.params import LogisticParams
from engine.predict.links import softmax
from engine.threads import checkpoint
from engine.train.setting import weighted_rows

_TOLERANCE = 1e-8  # on the gradient, for each unit of weight
_MAX_INNER_STEPS = 200


class _Design:
    """The table as terms, and last a term of ones for the intercept."""

    def __init__(self, examples: Examples, rows: Ints, weights: Floats) -> None:
        starts = offsets_of(np.array(term_counts(examples.features)))
        self.n_terms = int(starts[-1]) + 1
        self.centre, self.scale = np.zeros(len(examples.features)), np.ones(len(examples.features))
        self._dense_terms, dense = [self.n_terms - 1], [np.ones(len(rows))]
        self._level_terms: list[Ints] = []  # by category: each row's term, or `n_terms` where missing
        for position, feature in enumerate(examples.features):
            column = examples.values[rows, position]
            if feature.type == "category":
                self._level_terms.append(np.fmin(column + starts[position], self.n_terms).astype(np.intp))
            else:
                self.centre[position], self.scale[position] = _mean_and_deviation(column, weights)
                self._dense_terms.append(starts[position])
                dense.append(
                    np.nan_to_num((column / 2 - self.centre[position] / 2) / self.scale[position] * 2)
                )
        self._dense = np.array(dense)

    def times(self, coefficients: Floats) -> Floats:
        """(terms, outputs) to (rows, outputs)."""
        logits: Floats = self._dense.T @ coefficients[self._dense_terms]
        with_missing = np.vstack([coefficients, np.zeros(coefficients.shape[1])])
        for terms in self._level_terms:
            logits += with_missing.take(terms, axis=0)
        return logits

    def summed(self, by_row: Floats, squared: bool = False) -> Floats:
        """(rows, outputs) to (terms, outputs): the transposed product, with the terms or their squares."""
        sums = np.zeros((self.n_terms + 1, by_row.shape[1]))
        sums[self._dense_terms] = (self._dense**2 if squared else self._dense) @ by_row
        for terms in self._level_terms:
            for output, column in enumerate(by_row.T):
                sums[:, output] += np.bincount(terms, column, len(sums))
        return sums[:-1]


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
    weighted = shares * chances
    diagonal = design.summed(weighted * (1 - chances), squared=True) + penalty + 1e-12
    size = float(np.linalg.norm(gradient))
    direction, residual = np.zeros_like(gradient), -gradient
    heading = residual / diagonal
    alignment = np.vdot(residual, heading)
    for _ in range(_MAX_INNER_STEPS):
        checkpoint()
        change = design.times(heading)
        change -= np.einsum("ij,ij->i", chances, change)[:, None]
        curved = design.summed(weighted * change) + penalty * heading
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


def _mean_and_deviation(column: Floats, weights: Floats) -> tuple[float, float]:
    present = ~np.isnan(column)
    values, weights = column[present], weights[present]
    if not len(values) or values.min() == values.max():
        return (float(values[0]) if len(values) else 0.0), 1.0
    size = np.abs(values).max()  # so that neither huge nor tiny values are lost in squaring
    mean = np.average(values / size, weights=weights)
    deviation = np.sqrt(np.average((values / size - mean) ** 2, weights=weights))
    return float(mean * size), float(deviation * size) or 1.0
