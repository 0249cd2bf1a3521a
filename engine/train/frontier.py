"""The state of a growth: its samples, and the nodes that are next to split."""

from dataclasses import dataclass
from typing import NamedTuple

from engine.arrays import Floats, Ints, Records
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
    n_open: int
    open_samples: int
    bounds: Floats | None = None  # (2, nodes): what monotonic constraints allow each node's value to be
    standing: Floats | None = None  # (2, nodes): each node's cost, and the least gain on the way to it

    def part(self, span: slice) -> "Layer":
        nodes = self.nodes[span]
        sizes = (nodes["stop"] - nodes["start"])[nodes["open"]]
        bounds, standing = (None if each is None else each[:, span] for each in (self.bounds, self.standing))
        return Layer(self.depth, nodes, len(sizes), int(sizes.sum()), bounds, standing)


class Splits(NamedTuple):
    splits: Records  # in node order
    levels: Records
