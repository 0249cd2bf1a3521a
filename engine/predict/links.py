"""From scores, which add up, to probabilities and values."""

import numpy as np

from engine.arrays import Floats, for_kernel
from engine.kernel import kernel, uint64
from engine.model.model import Link

LARGEST_EXPONENT = 700.0


def from_scores(scores: Floats, link: Link) -> Floats:
    """(rows, scores) to (rows, classes) of probabilities, or to (rows,) of values."""
    if link == "identity":
        return scores[:, 0]
    if link == "log":
        return np.exp(np.minimum(scores[:, 0], LARGEST_EXPONENT))
    return softmax(scores, with_baseline=link == "logit")


def softmax(logits: Floats, with_baseline: bool, out: Floats | None = None) -> Floats:
    """With a baseline, `logits` are the second class's log-odds against the first."""
    shares = np.empty((len(logits), logits.shape[1] + with_baseline)) if out is None else out
    _from_largest(for_kernel(logits), shares)
    np.exp(shares, out=shares)
    _normalise(shares)
    return shares


# NumPy is slow to reduce along a short last axis, and may sum a row alone in another order.
@kernel
def _from_largest(logits: Floats, shifted: Floats) -> None:
    first = shifted.shape[1] - logits.shape[1]
    for row in range(len(logits)):
        own, out = logits[row], shifted[row]
        largest = 0.0 if first else own[0]
        for column in range(len(own)):
            largest = max(largest, own[column])
        out[0] = -largest
        for column in range(len(own)):
            out[uint64(first + column)] = own[column] - largest


@kernel
def _normalise(odds: Floats) -> None:
    for row in range(len(odds)):
        own, total = odds[row], 0.0
        for column in range(len(own)):
            total += own[column]
        for column in range(len(own)):
            own[column] /= total
