"""Cutting a grown tree back to its parameters.

A tree limited by any of `PRUNING_PARAMS` is a pruning of the unlimited one. Fitting and searching
both prune here, which is why one tree can answer a whole grid.
"""

import heapq
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints, Mask
from engine.kernel import allocating_kernel, kernel
from engine.model.trees import Trees
from engine.params import GrowthParams
from engine.train.records import TIE
from engine.train.setting import NO_LIMIT, row_count

PRUNING_PARAMS = ("max_depth", "min_samples_split", "min_impurity_decrease", "max_leaf_nodes", "ccp_alpha")

_ALPHA_TIE = 1e-9


class PruningPath(NamedTuple):
    """The trees that a rising ccp_alpha leaves, each under the least alpha that gives it."""

    ccp_alphas: Floats
    leaves: Ints
    impurities: Floats


class Pruner:
    def __init__(self, trees: Trees, n_rows: int) -> None:
        self.trees, self._n_rows = trees, n_rows

    def branches(self, candidates: Sequence[GrowthParams]) -> Mask:
        """(candidates, nodes): the nodes that stay split.

        The order matters: limits first, then best-first growth on what is left, then cost-complexity.
        """
        trees = self.trees
        depth, size, gain = np.array(
            [
                (
                    each.max_depth or NO_LIMIT,
                    row_count(each.min_samples_split, self._n_rows),
                    each.min_impurity_decrease,
                )
                for each in candidates
            ]
        ).T[:, :, None]
        kept = (
            (trees.n_children > 0)
            & (trees.depth < depth)
            & (trees.n_samples >= size)
            & (self._path_gain >= gain)
        )
        alphas_of: dict[bytes, Floats] = {}
        for each, branches in zip(candidates, kept, strict=True):
            if each.max_leaf_nodes:
                allowed = branches.copy()
                branches[:] = False
                _grow_best_first(
                    trees.roots, *self._shape, self._rounded_gain, allowed, each.max_leaf_nodes, branches
                )
            if each.ccp_alpha:
                key = branches.tobytes()
                if key not in alphas_of:
                    alphas_of = {key: self._collapse_alphas(branches)}
                branches &= alphas_of[key] > float(each.ccp_alpha) * (1 + _ALPHA_TIE)
        return np.asarray(kept)

    def path(self) -> PruningPath:
        """For a single tree."""
        trees = self.trees
        branches = trees.n_children > 0
        alphas = self._collapse_alphas(branches)[branches]
        order = alphas.argsort()
        alphas = np.append(0, alphas[order])
        leaves = np.count_nonzero(~branches) - np.append(0, (trees.n_children[branches] - 1)[order].cumsum())
        impurities = trees.cost[~branches].sum() + np.append(0, trees.gain[branches][order].cumsum())
        # ccp_alpha 0 prunes nothing, so splits that gain nothing go at the least alpha above it.
        alphas[1:] = np.maximum(alphas[1:], TIE * trees.cost[0])
        last_of_equals = np.append(alphas[1:] > alphas[:-1] * (1 + _ALPHA_TIE), True)
        return PruningPath(alphas[last_of_equals], leaves[last_of_equals], impurities[last_of_equals])

    @property
    def _shape(self) -> tuple[Ints, Ints]:
        return self.trees.first_child, self.trees.n_children

    @cached_property
    def _path_gain(self) -> Floats:
        gains = self.trees.gain + TIE * self.trees.cost
        _least_on_path(self.trees.parent, gains)
        return gains

    @cached_property
    def _rounded_gain(self) -> Floats:
        """So that equal gains are told apart by their path, and not by their last bits."""
        gains = self.trees.gain
        fraction, exponent = np.frexp(np.where(gains > TIE * self.trees.cost, gains, 0))
        return np.asarray(np.ldexp(np.rint(fraction * 2**32), exponent))

    def _collapse_alphas(self, branches: Mask) -> Floats:
        alphas = _pool_weakest_links(*self._shape, self.trees.gain, branches)
        _least_on_path(self.trees.parent, alphas)
        return alphas


def prune(trees: Trees, params: GrowthParams, n_rows: int) -> Trees:
    """Growth has already applied the limits on depth and size exactly."""
    if not (params.min_impurity_decrease or params.max_leaf_nodes or params.ccp_alpha):
        return trees
    return trees.pruned(Pruner(trees, n_rows).branches([params])[0])


@kernel
def _least_on_path(parent: Ints, values: Floats) -> None:
    for node in range(len(parent)):
        values[node] = min(values[node], values[parent[node]])


@allocating_kernel
def _grow_best_first(
    roots: Ints,
    first_child: Ints,
    n_children: Ints,
    gain: Floats,
    allowed: Mask,
    max_leaves: int,
    branches: Mask,
) -> None:
    for root in roots:
        waiting, leaves = [(-gain[root], root)], 1
        while waiting and leaves < max_leaves:
            _, node = heapq.heappop(waiting)
            if allowed[node] and leaves + n_children[node] - 1 <= max_leaves:
                branches[node] = True
                leaves += n_children[node] - 1
                for child in range(first_child[node], first_child[node] + n_children[node]):
                    heapq.heappush(waiting, (-gain[child], child))


@allocating_kernel
def _pool_weakest_links(first_child: Ints, n_children: Ints, gain: Floats, branches: Mask) -> Floats:
    """The alpha at which each branch would collapse, were it the root.

    A split lasts as long as its gain for each added leaf, pooled with those splits below it that
    would outlast it. Working upward, each subtree keeps its pools in a heap, strongest on top.
    """
    alphas, pooled_gain, pooled_leaves = np.zeros(len(gain)), gain.copy(), n_children - 1
    heaps = np.full((len(gain), 2), -1)
    for node in range(len(gain) - 1, -1, -1):
        if not branches[node]:
            continue
        top = -1
        for child in range(first_child[node], first_child[node] + n_children[node]):
            if branches[child]:
                top = _merge(heaps, alphas, top, child)
        while top >= 0 and alphas[top] * pooled_leaves[node] > pooled_gain[node]:
            pooled_gain[node] += pooled_gain[top]
            pooled_leaves[node] += pooled_leaves[top]
            top = _merge(heaps, alphas, heaps[top, 0], heaps[top, 1])
        alphas[node] = pooled_gain[node] / pooled_leaves[node]
        heaps[node, 0] = top
    return alphas


@kernel
def _merge(heaps: Ints, keys: Floats, one: int, other: int) -> int:
    """Merges two skew heaps, -1 being the empty one, and returns the new top."""
    top = last = -1
    while one >= 0 or other >= 0:
        if one < 0 or (other >= 0 and keys[other] > keys[one]):
            one, other = other, one
        if last < 0:
            top = one
        else:
            heaps[last, 0] = one
        if other < 0:
            break
        last, one = one, heaps[one, 1]
        heaps[last, 1] = heaps[last, 0]
    return top
