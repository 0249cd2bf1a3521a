"""The state of a growth: its samples, and the nodes that are next to split."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints, Records
from engine.train.records import LEVEL, SPLIT
from engine.train.setting import Setting


class Batch(NamedTuple):
    """The samples of trees that grow together. Nodes own separate stretches, so threads never collide."""

    setting: Setting
    samples: Records
    keys: Ints  # (presorted features, samples)
    moves: Ints
    pool: Ints  # the features that nodes draw from
    room: int  # the size of workspace that it needs


@dataclass(slots=True)
class Layer:
    """Neighbouring nodes of one depth, leaves among them, in the order of their samples."""

    depth: int
    nodes: Records
    counts: Records  # of each node's classes in turn
    n_open: int
    open_samples: int
    bounds: Floats | None = None  # (2, nodes): what monotonic constraints allow each node's value to be
    standing: Floats | None = None  # (2, nodes): each node's cost, and the least gain on the way to it

    def parts(self, n_parts: int, most_samples: float) -> list["Layer"]:
        """About that many, largest first; or none, if one would hold more open samples than allowed."""
        nodes = self.nodes
        sizes = (nodes["stop"] - nodes["start"]) * nodes["open"]
        part_of_node = (sizes.cumsum() - sizes / 2) * (n_parts / self.open_samples) // 1
        edges = [0, *((part_of_node[1:] != part_of_node[:-1]).nonzero()[0] + 1).tolist(), len(nodes)]
        if np.add.reduceat(sizes, edges[:-1]).max() > most_samples:
            return []
        return sorted((self._part(*span) for span in pairwise(edges)), key=lambda part: -part.open_samples)

    def _part(self, start: int, stop: int) -> "Layer":
        nodes, n_classes = self.nodes[start:stop], self.nodes["n_classes"]
        counts = self.counts[n_classes[:start].sum() : n_classes[:stop].sum()]
        bounds, standing = (
            None if each is None else each[:, start:stop] for each in (self.bounds, self.standing)
        )
        return Layer(self.depth, nodes, counts, *open_sizes(nodes), bounds, standing)


def open_sizes(nodes: Records) -> tuple[int, int]:
    """How many of the nodes are open, and how many samples those hold."""
    sizes = (nodes["stop"] - nodes["start"])[nodes["open"]]
    return len(sizes), int(sizes.sum())


class Splits(NamedTuple):
    splits: Records  # in node order
    levels: Records


NO_SPLITS = Splits(np.empty(0, SPLIT), np.empty(0, LEVEL))
