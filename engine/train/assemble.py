"""Turns the layers of a finished growth into `Trees`."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints, Records
from engine.kernel import int64, kernel
from engine.model.trees import PRESENT, Averages, ClassCounts, Trees
from engine.train.setting import Setting
from engine.train.thresholds import midpoints

_THRESHOLDS_AT_ONCE = 2**14


class Piece(NamedTuple):
    """Neighbouring nodes of one depth, with their class counts and their splits' levels."""

    depth: int
    start: int  # its first sample
    nodes: Records
    counts: Records
    levels: Records


def assemble(setting: Setting, pieces: list[Piece], n_trees: int) -> Trees:
    """Empties `pieces` as it goes, which halves the memory that a large tree needs."""
    # Children lie within their parents' samples, so depth and then first sample is breadth-first order.
    pieces.sort(key=lambda piece: piece[:2], reverse=True)
    sizes = np.zeros((3, n_trees), np.int64)
    for piece in pieces:
        _measure(piece.nodes, sizes)
    ends = sizes.cumsum(axis=1)
    n_nodes, n_counts, n_levels = ends[:, -1].tolist()

    classes = setting.ranked.examples.classes
    wholes, neighbours = np.empty((6, n_nodes), np.int32), np.empty((2, n_nodes), np.uint32)
    reals = np.empty((4 if classes is None else 1, n_nodes))
    codes, weights = (
        np.empty(0 if classes is None else n_counts, np.int32),
        np.empty(0 if classes is None else n_counts),
    )
    levels, cursors = np.empty(n_levels, np.int64), ends - sizes
    while pieces:
        _write(*pieces.pop()[2:], cursors, wholes, reals, neighbours, codes, weights, levels)

    n_children, feature, missing_child, n_listed, n_samples, n_classes = wholes
    _place_thresholds(setting, feature, neighbours, reals[0])
    if n_levels:
        order = (np.arange(n_nodes).repeat(n_listed) << 32 | levels >> 32).argsort()
        levels = levels.take(order)
    name = setting.criterion.name
    return Trees(
        tree_sizes=sizes[0],
        n_children=n_children,
        feature=feature,
        threshold=reals[0],
        missing_child=missing_child,
        n_levels=n_listed,
        level_codes=(levels >> 32).astype(np.int32),
        level_children=levels.astype(np.int32),
        n_samples=n_samples,
        outcomes=Averages(name, *reals[1:])
        if classes is None
        else ClassCounts(name, len(classes), n_classes, codes, weights),
    )


@kernel
def _measure(nodes: Records, sizes: Ints) -> None:
    for index in range(len(nodes)):
        node = nodes[index]
        sizes[0, node.tree] += 1
        sizes[1, node.tree] += node.n_classes
        sizes[2, node.tree] += node.n_levels


@kernel
def _write(
    nodes: Records,
    counts: Records,
    levels: Records,
    cursors: Ints,
    wholes: Ints,
    reals: Floats,
    neighbours: Ints,
    codes: Ints,
    weights: Floats,
    coded_levels: Ints,
) -> None:
    """Appends each node to its own tree. A level is written as `code << 32 | child`."""
    n_counts = 0
    for index in range(len(nodes)):
        node = nodes[index]
        cursor = cursors[:, node.tree]
        at = cursor[0]
        cursor[0] += 1
        wholes[0, at], wholes[1, at], wholes[2, at] = node.n_children, node.feature, node.missing_child
        wholes[3, at], wholes[4, at], wholes[5, at] = node.n_levels, node.stop - node.start, node.n_classes
        reals[0, at], neighbours[0, at], neighbours[1, at] = node.threshold, node.row_below, node.row_above
        if len(counts):
            for _ in range(node.n_classes):
                codes[cursor[1]], weights[cursor[1]] = counts[n_counts].code, counts[n_counts].weight
                cursor[1] += 1
                n_counts += 1
        else:
            reals[1, at], reals[2, at], reals[3, at] = node.weight, node.value, node.impurity
        for level in range(node.first_level, node.first_level + node.n_levels):
            coded_levels[cursor[2]] = int64(levels[level].code) << 32 | levels[level].child
            cursor[2] += 1


def _place_thresholds(setting: Setting, features: Ints, neighbours: Ints, thresholds: Floats) -> None:
    between_rows = np.isnan(thresholds).nonzero()[0]
    for start in range(0, len(between_rows), _THRESHOLDS_AT_ONCE):
        nodes = between_rows[start : start + _THRESHOLDS_AT_ONCE]
        below, above = setting.ranked.examples.values[neighbours.take(nodes, axis=1), features.take(nodes)]
        thresholds[nodes] = midpoints(below, above)
    for feature, unit in setting.date_units.items():
        nodes = ((features == feature) & (thresholds != PRESENT)).nonzero()[0]
        thresholds[nodes] -= thresholds[nodes] % unit
