"""A model's trees as plain sums: where they start, and what they then mean."""

import numpy as np

from engine.arrays import Floats
from engine.model.model import Model
from engine.predict.links import from_scores


def n_scores(model: Model) -> int:
    """How many outputs the trees take turns among."""
    return len(model.boosting.baseline) if model.boosting else 1


def empty_sums(model: Model, n_rows: int) -> Floats:
    """(rows, outputs), before any tree is added."""
    if model.boosting:
        return model.boosting.baseline[None].repeat(n_rows, axis=0)
    return np.zeros((n_rows, model.trees.outcomes.n_outputs))


def outputs_of(model: Model, sums: Floats) -> Floats:
    """What a `Predictor` gives for rows with these sums."""
    if model.boosting:
        return from_scores(sums, model.boosting.link)
    outputs = sums if model.classes else sums[:, 0]
    return outputs / len(model.trees) if len(model.trees) > 1 else outputs
