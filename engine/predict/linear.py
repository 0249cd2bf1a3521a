"""The logistic model's probabilities."""

import numpy as np

from engine.arrays import Floats, Ints, Mask, for_kernel, offsets_of
from engine.data.columns import Feature
from engine.kernel import kernel, uint64
from engine.model.model import Linear, term_counts
from engine.predict.links import softmax
from engine.threads import run_each, spans

# A value this many standard deviations out has long decided the class; further, terms could overflow.
FARTHEST = 1e100
_CELLS_AT_ONCE = 2**17


def probabilities(linear: Linear, features: tuple[Feature, ...], values: Floats, threads: int) -> Floats:
    edges = offsets_of(np.array(term_counts(features)))
    categorical = np.array([feature.type == "category" for feature in features])
    by_row, coefficients = (for_kernel(each) for each in (values, linear.coefficients))

    n_outputs = len(linear.intercepts)
    chances = np.empty((len(values), max(n_outputs, 2)))

    def fill(rows: slice) -> None:
        logits = linear.intercepts[None].repeat(len(by_row[rows]), axis=0)
        _add_terms(by_row[rows], categorical, edges, linear.centre, linear.scale, coefficients, logits)
        softmax(logits, n_outputs == 1, chances[rows])

    run_each(
        fill, spans(len(values), 1 + len(values) * (len(features) + n_outputs) // _CELLS_AT_ONCE), threads
    )
    return chances


@kernel
def _add_terms(
    values: Floats,
    categorical: Mask,
    edges: Ints,
    centre: Floats,
    scale: Floats,
    coefficients: Floats,
    logits: Floats,
) -> None:
    """One by one, since a matrix product rounds a row differently alone and in a batch."""
    for row in range(len(values)):
        for feature in range(len(categorical)):
            value, term = values[row, feature], edges[feature]
            if not categorical[feature] and value == value:
                size = min(max((value - centre[feature]) / scale[feature], -FARTHEST), FARTHEST)
            elif 0 <= value < edges[feature + 1] - term:
                size, term = 1.0, term + int(value)
            else:
                continue
            own, weights = logits[row], coefficients[uint64(term)]
            for output in range(len(own)):
                own[output] += size * weights[output]
