"""How much each feature matters to a model, by the impurity that it removes and by its SHAP values."""

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError
from engine.explain.shap import Explainer
from engine.model.model import Linear, Model

# A tree whose splits remove less than this share of its impurity has removed only rounding noise.
_NOISE = 1e-12
_CELLS_A_CHUNK = 2**22


def impurity_importances(model: Model) -> Floats:
    """Each feature's share of a tree's gain, averaged over the trees, in feature order.

    Boosted trees pool their gains instead, since the late ones have little left to gain.
    They sum to 1, or are all 0 where no split gained anything.
    """
    if isinstance(model.body, Linear):
        message = (
            f"A {model.algorithm} model has no splits to remove impurity. Use the method permutation or shap."
        )
        raise InputError("not_a_tree", message)
    trees = model.body
    totals = np.add.reduceat(trees.gain, trees.roots)
    units = 1 / trees.outcomes.weight[trees.roots] if model.boosting else totals
    units = np.where(totals > _NOISE * trees.cost[trees.roots], units, np.inf)
    shares = np.bincount(trees.feature, trees.gain / units[trees.tree_of_node], len(model.features))
    return np.asarray(shares / (shares.sum() or 1))


def shap_importances(explainer: Explainer, values: Floats, weights: Floats | None = None) -> Floats:
    """Each feature's mean absolute SHAP value, over the rows and the classes."""
    n_classes = len(explainer.model.classes or ())
    classes = range(n_classes) if n_classes > 2 else [0]  # two classes' values differ only in sign
    shares = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    totals, size = np.zeros(values.shape[1]), _CELLS_A_CHUNK // values.shape[1] + 1
    for position in classes:
        for start in range(0, len(values), size):
            contributions = explainer.shares(values[start : start + size], position).contributions
            totals += (np.abs(contributions) * shares[start : start + size, None]).sum(axis=0)
    return totals / len(classes)
