"""The logistic model's probabilities."""

import numpy as np

from engine.arrays import Floats, Ints, Mask, for_kernel, offsets_of
from engine.data.columns import Feature
from engine.kernel import kernel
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

    def for_rows(rows: slice) -> Floats:
        logits = linear.intercepts[None].repeat(len(by_row[rows]), axis=0)
        _add_terms(by_row[rows], categorical, edges, linear.centre, linear.scale, coefficients, logits)
        return softmax(logits, with_baseline=logits.shape[1] == 1)

    n_parts = len(values) * (len(features) + len(linear.intercepts)) // _CELLS_AT_ONCE
    return (
        np.concatenate(run_each(for_rows, spans(len(values), n_parts), threads))
        if n_parts
        else for_rows(slice(None))
    )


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
            for output in range(logits.shape[1]):
                logits[row, output] += size * coefficients[term, output]
