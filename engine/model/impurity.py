"""The impurity of class counts."""

import numpy as np
from numpy.typing import ArrayLike

from engine.arrays import Floats, Ints
from engine.errors import InputError

_TINY = np.finfo(np.float64).tiny


def class_impurities(criterion: str, weights: Floats, sizes: Ints) -> Floats:
    """Gini, or entropy in bits, of many nodes: `weights` lists each node's `sizes[node]` class weights."""
    starts = sizes.cumsum() - sizes
    shares = weights / np.add.reduceat(weights, starts).repeat(sizes)
    surprise = 1 - shares if criterion == "gini" else -np.log2(np.maximum(shares, _TINY))
    return np.add.reduceat(shares * surprise, starts) + 0.0  # adding zero turns -0.0 into 0.0


def gini(counts: ArrayLike) -> float:
    return _of_one_node("gini", counts)


def entropy(counts: ArrayLike) -> float:
    return _of_one_node("entropy", counts)


def _of_one_node(criterion: str, counts: ArrayLike) -> float:
    weights = np.asarray(counts, np.float64)
    if weights.ndim != 1 or not (weights >= 0).all() or not 0 < weights.sum() < np.inf:
        raise InputError("invalid_counts", "Counts must be a list of numbers from 0, not all 0.")
    return float(class_impurities(criterion, weights, np.array([len(weights)]))[0])
