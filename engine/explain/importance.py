"""How much each feature matters to a model."""

import numpy as np

from engine.arrays import Floats
from engine.model.model import Model

# A tree whose splits remove less than this share of its impurity has removed only rounding noise.
_NOISE = 1e-12


def impurity_importances(model: Model) -> Floats:
    """Each feature's share of a tree's gain, averaged over the trees, in feature order.

    They sum to 1, or are all 0 where no split gained anything.
    """
    trees = model.trees
    totals = np.add.reduceat(trees.gain, trees.roots)
    totals[totals <= _NOISE * trees.cost[trees.roots]] = np.inf
    shares = np.bincount(trees.feature, trees.gain / totals[trees.tree_of_node], len(model.features))
    return np.asarray(shares / (shares.sum() or 1))
