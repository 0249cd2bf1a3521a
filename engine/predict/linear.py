"""The logistic model's probabilities."""

import numpy as np

from engine.arrays import Floats
from engine.data.columns import Feature
from engine.model.model import Linear, term_counts

# A value this many standard deviations out has long decided the class; further, terms could overflow.
_FARTHEST = 1e100


def standardised(values: Floats, centre: float, scale: float) -> Floats:
    """A missing value counts as the mean."""
    with np.errstate(over="ignore"):
        return np.nan_to_num((values - centre) / scale).clip(-_FARTHEST, _FARTHEST)


def probabilities(linear: Linear, features: tuple[Feature, ...], values: Floats) -> Floats:
    # Terms are added one by one: a matrix product rounds a row differently alone and in a batch.
    logits = np.tile(linear.intercepts, (len(values), 1))
    by_feature = np.split(linear.coefficients, np.cumsum(term_counts(features))[:-1])
    for position, (feature, coefficients) in enumerate(zip(features, by_feature, strict=True)):
        column = values[:, position]
        if feature.type == "category":
            with_missing = np.vstack([coefficients, np.zeros(logits.shape[1])])
            logits += with_missing[np.fmin(column, len(coefficients)).astype(np.intp)]
        else:
            logits += (
                standardised(column, linear.centre[position], linear.scale[position])[:, None] * coefficients
            )
    return softmax(logits, with_baseline=logits.shape[1] == 1)


def softmax(logits: Floats, with_baseline: bool) -> Floats:
    """With a baseline, `logits` are the second class's log-odds against the first."""
    if with_baseline:
        logits = np.hstack([np.zeros_like(logits), logits])
    odds: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
