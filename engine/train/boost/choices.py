"""Which features a boosted tree's nodes may try, under `max_features` and `interaction_cst`."""

import math
from collections.abc import Sequence

import numpy as np

from engine.arrays import Ints, Mask, Records
from engine.data.columns import Feature
from engine.param_rules import interaction_groups
from engine.params import BoostingParams


class Choices:
    def __init__(self, params: BoostingParams, features: Sequence[Feature]) -> None:
        self._share, self._n_features = params.max_features, len(features)
        self._rng = np.random.default_rng(params.random_state)
        # Either the most features on a path, or the groups that a path must stay within.
        self._most = {"no_interactions": 1, "pairwise": 2}.get(str(params.interaction_cst))
        self._groups = interaction_groups(params, features)
        self._paths: list[frozenset[int]] = []

    @classmethod
    def if_any(cls, params: BoostingParams, features: Sequence[Feature]) -> "Choices | None":
        return cls(params, features) if params.max_features < 1 or params.interaction_cst else None

    def at_roots(self, n_trees: int, trials: Records) -> Records:
        self._paths = [frozenset()] * n_trees
        return self._allowed(trials, 0)

    def below(self, parents: Ints, features: Ints, trials: Records) -> Records:
        """For the next nodes: two children of each parent, which was split on that feature."""
        first = len(self._paths)
        for parent, feature in zip(parents.tolist(), features.tolist(), strict=True):
            self._paths += [self._paths[parent] | {feature}] * 2
        return self._allowed(trials, first)

    def _allowed(self, trials: Records, first: int) -> Records:
        allowed = np.array([self._after(path) for path in self._paths[first:]])
        if self._share < 1:
            lots = np.where(allowed, self._rng.random(allowed.shape), np.inf)
            n_drawn = [math.ceil(self._share * count) for count in allowed.sum(axis=1).tolist()]
            allowed &= lots <= np.sort(lots)[np.arange(len(lots)), np.array(n_drawn) - 1, None]
        return trials[allowed[trials["node"] - first, trials["feature"]]]

    def _after(self, path: frozenset[int]) -> Mask:
        if self._groups is not None:
            return np.asarray(self._groups[self._groups[:, list(path)].all(axis=1)].any(axis=0))
        allowed = np.full(self._n_features, len(path) != self._most)
        allowed[list(path)] = True
        return allowed
