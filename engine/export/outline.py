"""The part of a tree that is shown, and the words that say what is not."""

from dataclasses import dataclass

import numpy as np

from engine.explain.spelling import counted, rounded
from engine.explain.verdicts import Verdicts
from engine.explain.wording import Wording

_CLASSES_NAMED = 6


@dataclass(frozen=True)
class Room:
    """How much a format can show."""

    nodes: int
    depth: int
    children: int  # of one node; past this, those with the fewest rows are left out


class Outline:
    def __init__(self, wording: Wording, index: int, max_depth: int | None, room: Room) -> None:
        self.wording, self.index = wording, index
        self.tree = wording.model.tree(index)
        self.verdicts = Verdicts(wording.model, self.tree)
        self.children: dict[int, list[int]] = {0: []}  # of each node shown, parents first
        self.depth = 0
        layer = [0]
        while self.depth != max_depth and self.depth < room.depth:
            wanted = int(np.minimum(self.tree.n_children[layer], room.children).sum())
            if not wanted or len(self.children) + wanted > room.nodes:
                break
            self.children |= {node: self._largest_children(node, room.children) for node in layer}
            layer = [child for node in layer for child in self.children[node]]
            self.children |= {node: [] for node in layer}
            self.depth += 1

    def left_out(self, node: int) -> str | None:
        """What hangs from a node and is not shown."""
        shown, n_children = self.children[node], int(self.tree.n_children[node])
        if len(shown) == n_children:
            return None
        if shown:
            return f"… {n_children - len(shown):,} of {n_children:,} branches not shown"
        return f"… {counted(self._n_below(node), 'more node')}"

    def notes(self) -> list[str]:
        """What a reader must know so as not to take this for the whole model."""
        model, notes = self.wording.model, []
        if model.boosting:
            notes.append(
                f"Tree {self.index} of {len(model.trees):,}, counted from 0. "
                f"Its values add to the {self.wording.score(self.index)}."
            )
        elif len(model.trees) > 1:
            notes.append(
                f"Tree {self.index} of {len(model.trees):,}, counted from 0. The model averages them."
            )
        if model.threshold is not None and self.verdicts.counts:
            notes.append(
                f"{self.wording.class_name(1)} is predicted from a share of {model.threshold:.4g} up."
            )
        if len(self.children) < (n_nodes := len(self.tree.n_children)):
            deepest = int(self.tree.depth[-1])
            cut = f"Cut at depth {self.depth} of {deepest}: " if self.depth < deepest else ""
            notes.append(f"{cut}{len(self.children):,} of {n_nodes:,} nodes are shown.")
        return notes

    def answer(self, node: int) -> str:
        """A node's class or value."""
        verdicts = self.verdicts
        return (
            self.wording.class_name(int(verdicts.decisions[node]))
            if verdicts.counts
            else verdicts.amount(node)
        )

    def evidence(self, node: int) -> list[str]:
        return [counted(int(self.tree.n_samples[node]), "sample"), self.verdicts.impurity(node)]

    def counts(self, node: int) -> str:
        """Every class's count in the classes' order; or, of many classes, the largest by name."""
        assert self.verdicts.counts
        weights, n_classes = self.verdicts.class_weights(node), self.verdicts.counts.n_classes
        if n_classes <= _CLASSES_NAMED:
            return f"[{', '.join(_count(weights.get(position, 0)) for position in range(n_classes))}]"
        largest = sorted(weights, key=lambda position: -weights[position])[:3]
        named = [f"{self.wording.class_name(position)}: {_count(weights[position])}" for position in largest]
        return ", ".join(named) + (f", … {len(weights) - 3:,} more" if len(weights) > 3 else "")

    @property
    def counts_in_order(self) -> bool:
        return self.verdicts.counts is not None and self.verdicts.counts.n_classes <= _CLASSES_NAMED

    def _largest_children(self, node: int, most: int) -> list[int]:
        first, n_children = int(self.tree.first_child[node]), int(self.tree.n_children[node])
        if n_children <= most:
            return list(range(first, first + n_children))
        largest = np.argsort(-self.tree.n_samples[first : first + n_children], kind="stable")[:most]
        return sorted((first + largest).tolist())

    def _n_below(self, node: int) -> int:
        """In breadth-first order, a node's descendants at each depth lie side by side."""
        first_child, n_children = self.tree.first_child.item, self.tree.n_children.item
        total, first, last = 0, node, node
        while first <= last:
            first, last = first_child(first), first_child(last) + n_children(last) - 1
            total += last + 1 - first
        return total


def _count(weight: float) -> str:
    return rounded(weight, 4).replace(",", "")  # commas part the classes
