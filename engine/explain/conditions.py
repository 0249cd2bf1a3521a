"""Exactly which values of a feature take a branch, or a whole path of branches."""

import math
from dataclasses import dataclass

from engine.model.trees import PRESENT, Trees


@dataclass(frozen=True)
class Range:
    """The numbers, dates or booleans in (above, at_most], and the missing ones if `missing`."""

    feature: int
    missing: bool
    above: float = -math.inf
    at_most: float = math.inf

    def holds(self, value: float) -> bool:
        return self.missing if math.isnan(value) else self.above < value <= self.at_most


@dataclass(frozen=True)
class Levels:
    """The levels `codes`; or if `missing`, every other level and the missing values."""

    feature: int
    missing: bool
    codes: frozenset[int]

    def holds(self, value: float) -> bool:
        return (value in self.codes) != self.missing


Condition = Range | Levels


def branch_condition(tree: Trees, child: int) -> Condition:
    """What sends a row from a node's parent to that node."""
    node = tree.parent[child]
    position, feature = child - tree.first_child[node], int(tree.feature[node])
    missing = bool(tree.missing_child[node] == position)
    if tree.n_levels[node]:
        listed = slice(*tree.level_offsets[node : node + 2])
        codes = tree.level_codes[listed][(tree.level_children[listed] == position) != missing]
        return Levels(feature, missing, frozenset(codes.tolist()))
    threshold = math.inf if tree.threshold[node] == PRESENT else float(tree.threshold[node])
    return (
        Range(feature, missing, above=threshold) if position else Range(feature, missing, at_most=threshold)
    )


def both(one: Condition, other: Condition) -> Condition:
    """Two conditions on one feature, as one."""
    missing = one.missing and other.missing
    if isinstance(one, Range):
        assert isinstance(other, Range)
        return Range(one.feature, missing, max(one.above, other.above), min(one.at_most, other.at_most))
    assert isinstance(other, Levels)
    if one.missing == other.missing:
        codes = one.codes | other.codes if missing else one.codes & other.codes
    else:
        codes = other.codes - one.codes if one.missing else one.codes - other.codes
    return Levels(one.feature, missing, codes)


class Paths:
    """The merged conditions that lead to a tree's nodes. Paths share the work on their common start."""

    def __init__(self, tree: Trees) -> None:
        self._tree = tree
        self._known: dict[int, dict[int, Condition]] = {0: {}}

    def conditions(self, node: int) -> list[Condition]:
        """One for each feature tested on the way, in the order of their first tests."""
        unknown = []
        while node not in self._known:
            unknown.append(node)
            node = int(self._tree.parent[node])
        merged = self._known[node]
        for child in reversed(unknown):
            step = branch_condition(self._tree, child)
            earlier = merged.get(step.feature)
            merged = self._known[child] = merged | {step.feature: both(earlier, step) if earlier else step}
        return list(merged.values())
