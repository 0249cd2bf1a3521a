"""From scores, which add up, to probabilities and values."""

from functools import reduce

import numpy as np

from engine.arrays import Floats
from engine.model.model import Link

LARGEST_EXPONENT = 700.0
_MANY_CLASSES = 32


def from_scores(scores: Floats, link: Link) -> Floats:
    """(rows, scores) to (rows, classes) of probabilities, or to (rows,) of values."""
    if link == "identity":
        return scores[:, 0]
    if link == "log":
        return np.exp(np.minimum(scores[:, 0], LARGEST_EXPONENT))
    return softmax(scores, with_baseline=link == "logit")


def softmax(logits: Floats, with_baseline: bool) -> Floats:
    """With a baseline, `logits` are the second class's log-odds against the first."""
    if logits.shape[1] >= _MANY_CLASSES:
        shares: Floats = logits - logits.max(axis=1, keepdims=True)
        np.exp(shares, out=shares)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares
    # Classes run down the rows here, since NumPy is slow to reduce along a short last axis.
    odds: Floats = np.vstack([np.zeros(len(logits)), logits.T]) if with_baseline else logits.T.copy()
    odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    odds /= reduce(np.add, odds)  # in order, even for one row
    return np.ascontiguousarray(odds.T)
