"""What each node of one tree predicts, and on what evidence."""

import math
from functools import cached_property

import numpy as np

from engine.arrays import Floats, Ints
from engine.data.columns import Label
from engine.explain.spelling import rounded
from engine.model.model import Model
from engine.model.trees import ClassCounts, Trees
from engine.predict.predictor import decide

_IMPURITY_NAMES = {
    "log_loss": "entropy",
    "gain_ratio": "entropy",
    "poisson": "Poisson loss",
    "residual_variance": "variance",
}


class Verdicts:
    """A boosted tree's nodes hold scores, so it reads as a regression tree even where there are classes."""

    def __init__(self, model: Model, tree: Trees) -> None:
        self.model, self.tree = model, tree
        self.counts = tree.outcomes if isinstance(tree.outcomes, ClassCounts) else None

    @cached_property
    def decisions(self) -> Ints | Floats:
        """The position of each node's class, under the model's threshold; or the node's value."""
        counts = self.counts
        if counts is None:
            return self.tree.outcomes.outputs()[:, 0]
        if self.model.threshold is not None:
            return decide(counts.outputs(), self.model.threshold)
        # From the sparse counts, since a dense table of many nodes and classes is huge.
        offsets, codes, shares = counts.sparse_outputs
        is_largest = shares == np.maximum.reduceat(shares, offsets[:-1]).repeat(counts.sizes)
        return np.minimum.reduceat(np.where(is_largest, codes, counts.n_classes), offsets[:-1])

    def predictions(self, nodes: Ints) -> list[Label]:
        decisions = self.decisions[nodes].tolist()
        return [(self.model.classes or ())[each] for each in decisions] if self.counts else list(decisions)

    def class_weights(self, node: int) -> dict[int, float]:
        """By position, for the classes that the node holds."""
        assert self.counts
        listed = slice(*self.counts.offsets[node : node + 2])
        return dict(
            zip(self.counts.codes[listed].tolist(), self.counts.weights[listed].tolist(), strict=True)
        )

    def value(self, node: int) -> list[float] | float:
        """The weight of every class, in whole numbers where they all are; or the node's value."""
        if self.counts is None:
            return float(self.decisions[node])
        weights: list[float] = [0] * self.counts.n_classes
        for position, weight in self.class_weights(node).items():
            weights[position] = int(weight) if self._all_whole else weight
        return weights

    def confidence(self, node: int) -> float:
        """The predicted class's share of the node's weight."""
        weight = self.class_weights(node).get(int(self.decisions[node]), 0)
        return weight / float(self.tree.outcomes.weight[node])

    def amount(self, node: int) -> str:
        """A node's value, with the digits that it takes to tell the tree's values apart."""
        value = float(self.decisions[node])
        return ("+" if self.model.boosting and value > 0 else "") + rounded(value, self._digits)

    def impurity(self, node: int) -> str:
        outcomes = self.tree.outcomes
        name = _IMPURITY_NAMES.get(outcomes.criterion, outcomes.criterion.replace("_", " "))
        return f"{name} {rounded(float(outcomes.impurity[node]))}"

    @cached_property
    def _all_whole(self) -> bool:
        assert self.counts
        weights = self.counts.weights
        return bool(weights.max() < 2**53 and np.array_equal(weights, weights.round()))

    @cached_property
    def _digits(self) -> int:
        size, spread = float(np.abs(self.decisions).max()), float(np.ptp(self.decisions))
        return min(4 + max(0, int(math.log10(size / spread))), 15) if spread else 15
