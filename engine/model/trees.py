"""One tree or many, as flat arrays with an entry a node.

Trees lie one after another, each in breadth-first order. So a parent comes before its children,
siblings are adjacent, and `n_children` alone fixes the shape: no link is stored that could loop.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from engine.arrays import Floats, Ints, Mask, offsets_of
from engine.kernel import kernel, uint64
from engine.model.impurity import class_impurities
from engine.threads import run_each

# The threshold of a present-against-missing split: every number is at or below it.
PRESENT = float(np.finfo(np.float64).max)
_NODES_WORTH_A_THREAD = 100_000


@dataclass(frozen=True)
class ClassCounts:
    """The weight of each class at each node. Absent classes are not listed, as most leaves hold one."""

    criterion: str
    n_classes: int
    sizes: Ints  # how many classes each node lists
    codes: Ints
    weights: Floats

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(self.sizes)

    @cached_property
    def weight(self) -> Floats:
        totals = np.empty(len(self.sizes))
        _add_up(self.sizes, self.weights, totals)
        return totals

    @cached_property
    def impurity(self) -> Floats:
        return class_impurities(self.criterion, self.weights, self.sizes)

    @property
    def n_outputs(self) -> int:
        return self.n_classes

    @cached_property
    def sparse_outputs(self) -> tuple[Ints, Ints, Floats]:
        """Where each node's outputs start, their columns, and their amounts."""
        return self.offsets, self.codes, self.weights / self.weight.repeat(self.sizes)

    def dense(self) -> Floats:
        """(nodes, classes)"""
        counts = np.zeros((len(self.sizes), self.n_classes))
        counts[np.arange(len(self.sizes)).repeat(self.sizes), self.codes] = self.weights
        return counts

    def outputs(self) -> Floats:
        return self.dense() / self.weight[:, None]

    def select(self, nodes: Mask) -> Self:
        return self._part(nodes, nodes.repeat(self.sizes))

    def between(self, start: int, stop: int) -> Self:
        first = self.sizes[:start].sum()
        return self._part(slice(start, stop), slice(first, first + self.sizes[start:stop].sum()))

    def _part(self, nodes: Mask | slice, listed: Mask | slice) -> Self:
        return replace(self, sizes=self.sizes[nodes], codes=self.codes[listed], weights=self.weights[listed])


@dataclass(frozen=True)
class Averages:
    """The mean, or under absolute error the median, of each node's targets."""

    criterion: str
    weight: Floats
    value: Floats
    impurity: Floats

    n_outputs = 1

    @cached_property
    def sparse_outputs(self) -> tuple[Ints, Ints, Floats]:
        return np.arange(len(self.value) + 1), np.zeros(len(self.value), np.int32), self.value

    def outputs(self) -> Floats:
        return self.value[:, None]

    def select(self, nodes: Mask | slice) -> Self:
        return replace(
            self, weight=self.weight[nodes], value=self.value[nodes], impurity=self.impurity[nodes]
        )

    def between(self, start: int, stop: int) -> Self:
        return self.select(slice(start, stop))


@dataclass(frozen=True)
class Trees:
    tree_sizes: Ints  # nodes in each tree
    n_children: Ints  # 0 for a leaf, whose next four entries are 0 too
    feature: Ints
    threshold: Floats  # a value at or below it goes to the first child
    missing_child: Ints  # which child takes a missing value, or a level that is not listed
    n_levels: Ints  # how many levels the node lists; above 0 just for a split on categories
    level_codes: Ints  # ascending within a node
    level_children: Ints
    n_samples: Ints
    outcomes: ClassCounts | Averages

    def __len__(self) -> int:
        return len(self.tree_sizes)

    @cached_property
    def roots(self) -> Ints:
        return offsets_of(self.tree_sizes)[:-1]

    @cached_property
    def tree_of_node(self) -> Ints:
        return np.arange(len(self)).repeat(self.tree_sizes)

    @cached_property
    def first_child(self) -> Ints:
        return first_children(self.tree_sizes, self.n_children)

    @cached_property
    def level_offsets(self) -> Ints:
        return offsets_of(self.n_levels)

    @cached_property
    def parent(self) -> Ints:
        """A root is its own parent."""
        parents = np.arange(len(self.n_children))
        is_child = np.ones(len(parents), bool)
        is_child[self.roots] = False
        parents[is_child] = parents.repeat(self.n_children)
        return parents

    @cached_property
    def depth(self) -> Ints:
        depths = np.zeros(len(self.parent), np.int64)
        _count_down(self.parent, depths)
        return depths

    @cached_property
    def cost(self) -> Floats:
        """Each node's impurity times its share of its tree's weight."""
        weight = self.outcomes.weight
        return weight / weight[self.roots][self.tree_of_node] * self.outcomes.impurity

    @cached_property
    def gain(self) -> Floats:
        """The cost that each split removes; 0 for a leaf."""
        branches = np.flatnonzero(self.n_children)
        is_child = self.parent != np.arange(len(self.parent))
        left_over = np.add.reduceat(self.cost[is_child], offsets_of(self.n_children[branches])[:-1])
        gains = np.zeros(len(self.parent))
        gains[branches] = np.maximum(self.cost[branches] - left_over, 0)
        return gains

    def tree(self, index: int) -> "Trees":
        if len(self) == 1:
            return self
        start, stop = self.roots[index], self.roots[index] + self.tree_sizes[index]
        first = self.n_levels[:start].sum()
        listed = slice(first, first + self.n_levels[start:stop].sum())
        return Trees(
            tree_sizes=self.tree_sizes[index : index + 1],
            **{name: getattr(self, name)[start:stop] for name in (*SPLIT_ARRAYS, "n_samples")},
            level_codes=self.level_codes[listed],
            level_children=self.level_children[listed],
            outcomes=self.outcomes.between(start, stop),
        )

    def pruned(self, branches: Mask) -> "Trees":
        """Only `branches` stay split. The parent of each must be among them."""
        nodes = branches[self.parent]
        nodes[self.roots] = True
        listed = branches.repeat(self.n_levels)
        still_split = branches[nodes]
        return Trees(
            tree_sizes=np.add.reduceat(nodes, self.roots, dtype=np.int64),
            **{name: getattr(self, name)[nodes] * still_split for name in SPLIT_ARRAYS},
            level_codes=self.level_codes[listed],
            level_children=self.level_children[listed],
            n_samples=self.n_samples[nodes],
            outcomes=self.outcomes.select(nodes),
        )


SPLIT_ARRAYS = ("n_children", "feature", "threshold", "missing_child", "n_levels")

Part = TypeVar("Part", Trees, ClassCounts, Averages)


def first_children(tree_sizes: Ints, n_children: Ints) -> Ints:
    """Before a node's children come all earlier nodes' children, and the roots so far.

    Leaves may be left out of both arguments.
    """
    return offsets_of(n_children)[:-1] + np.arange(1, len(tree_sizes) + 1).repeat(tree_sizes)


def joined(parts: Sequence[Trees], threads: int = 1) -> Trees:
    """The trees of all the parts, in order."""
    if len(parts) == 1:
        return parts[0]
    threads = threads if sum(len(part.n_children) for part in parts) > _NODES_WORTH_A_THREAD else 1
    outcomes: Any = [part.outcomes for part in parts]
    return replace(_concatenated(parts, threads), outcomes=_concatenated(outcomes, threads))


def _concatenated(parts: Sequence[Part], threads: int) -> Part:
    names = [spec.name for spec in fields(parts[0]) if isinstance(getattr(parts[0], spec.name), np.ndarray)]
    arrays: list[Any] = run_each(
        np.concatenate, [[getattr(part, name) for part in parts] for name in names], threads
    )
    return replace(parts[0], **dict(zip(names, arrays, strict=True)))


@kernel
def _add_up(sizes: Ints, weights: Floats, totals: Floats) -> None:
    """Nodes list one class or two at random, so the second is added without asking which."""
    first, last = uint64(0), uint64(len(weights) - 1)
    for node, size in enumerate(sizes):
        total = weights[first] + weights[min(first + uint64(1), last)] * min(size - 1, 1)
        for listed in range(first + uint64(2), first + uint64(size)):
            total += weights[listed]
        totals[node], first = total, first + uint64(size)


@kernel
def _count_down(parent: Ints, depths: Ints) -> None:
    for node in range(len(parent)):
        if parent[node] != node:
            depths[node] = depths[parent[node]] + 1
