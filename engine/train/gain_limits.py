"""Stops growth where min_impurity_decrease or max_leaf_nodes is sure to prune it away.

Both depend on the least gain along a node's path. Best-first growth reaches nodes in falling order
of it, so once a tree has as many splits as it may keep, a path with less than all of them is lost.
"""

from typing import Self

import numpy as np

from engine.arrays import Floats, Records
from engine.model.impurity import class_impurities
from engine.train.frontier import Layer, open_sizes
from engine.train.setting import Setting

# Wider than the rounding that `engine.train.prune` forgives, so that it has the last word.
_MARGIN = 1e-9


class GainLimits:
    def __init__(self, setting: Setting, roots: Layer) -> None:
        self._criterion = setting.criterion.name
        self._tree_weights = roots.nodes["weight"].copy()
        self._floors = np.full(len(roots.nodes), float(setting.params.min_impurity_decrease))
        # A multiway split may be passed over as too wide for the leaves left, so it bounds nothing.
        self._most_splits = 0 if setting.multiway else (setting.params.max_leaf_nodes or 1) - 1
        self._best_paths = [np.empty(0)] * len(roots.nodes)
        costs = self._costs(roots)
        self._margins = _MARGIN * costs
        roots.standing = np.array([costs, np.full(len(costs), np.inf)])

    @classmethod
    def if_any(cls, setting: Setting, roots: Layer) -> Self | None:
        limited = setting.params.min_impurity_decrease or setting.params.max_leaf_nodes
        return cls(setting, roots) if limited else None

    def close_hopeless(self, layer: Layer, splits: Records, below: Layer) -> None:
        assert layer.standing is not None
        children, n_children = below.nodes, splits["n_children"]
        costs = self._costs(below)
        parent_costs, parent_paths = layer.standing[:, splits["node"]]
        gains = parent_costs - np.add.reduceat(costs, n_children.cumsum() - n_children)
        paths = np.minimum(parent_paths, np.maximum(gains, 0))
        if self._most_splits:
            trees, starts = np.unique(layer.nodes["tree"][splits["node"]], return_index=True)
            for tree, new in zip(trees, np.split(paths, starts[1:]), strict=True):
                best = self._best_paths[tree] = np.sort(np.append(self._best_paths[tree], new))[
                    -self._most_splits :
                ]
                if len(best) == self._most_splits:
                    self._floors[tree] = max(self._floors[tree], best[0])
        below.standing = np.array([costs, paths.repeat(n_children)])
        # No split gains more than its node's cost.
        children["open"] &= below.standing.min(axis=0) >= (self._floors - self._margins)[children["tree"]]
        below.n_open, below.open_samples = open_sizes(children)

    def _costs(self, layer: Layer) -> Floats:
        nodes, counts = layer.nodes, layer.counts
        impurity = nodes["impurity"]
        if len(counts):
            impurity = class_impurities(self._criterion, counts["weight"], nodes["n_classes"])
        return np.asarray(nodes["weight"] / self._tree_weights[nodes["tree"]] * impurity)
