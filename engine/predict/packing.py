"""Nodes packed into 16 bytes each, next to their siblings."""

from typing import Any, NamedTuple

import numpy as np

from engine.arrays import Floats, Ints, Records
from engine.kernel import int64, kernel, uint64
from engine.model.trees import ClassCounts, Trees

# A branch holds its threshold, its first child, and `feature << 5 | flags`. A split on levels holds in
# `mask`, which overlays `number`, a bit for each level, or else `start << 32 | size` of its list.
# A leaf holds its one output, that output's column and 0, or else the start and size of its list.
NODE = np.dtype(
    {
        "names": ["number", "mask", "link", "test"],
        "formats": ["f8", "u8", "u4", "u4"],
        "offsets": [0, 0, 8, 12],
    }
)
MISSING_SECOND_BIT, BY_MASK_BIT, FLAG_BITS = 2, 3, 5
_FIRST_IS_SPLIT, _SECOND_IS_SPLIT, BY_LIST = 1, 2, 16
MISSING_SECOND, BY_MASK = 1 << MISSING_SECOND_BIT, 1 << BY_MASK_BIT
MASK_LEVELS = 63  # a mask's last bit is the missing value's


class Packed(NamedTuple):
    nodes: Records
    lists: tuple[Ints, Ints, Ints, Ints]  # the trees' n_children, missing_child, level_codes, level_children
    outputs: tuple[Ints, Floats]  # the columns and amounts that leaves list
    on_lists: bool


def pack(trees: Trees, n_scores: int) -> Packed:
    """Boosted trees take turns among `n_scores` outputs."""
    nodes, outcomes = np.empty(len(trees.n_children), NODE), trees.outcomes
    room = len(outcomes.codes) if isinstance(outcomes, ClassCounts) else 0
    columns, amounts, n_listed = np.empty(room, np.int32), np.empty(room), 0
    # Every node is packed as a leaf first: that is quicker than guessing which are.
    if isinstance(outcomes, ClassCounts):
        counts = outcomes.sizes, outcomes.codes, outcomes.weights, outcomes.weight
        n_listed = _pack_shares(nodes, trees.n_children, counts, columns, amounts)
    else:
        _pack_values(nodes, trees.tree_sizes, outcomes.value, n_scores)
    lists = trees.n_children, trees.missing_child, trees.level_codes, trees.level_children
    branches = (trees.n_children > 0).nonzero()[0]
    on_lists = _pack_branches(
        nodes, trees.tree_sizes, branches, trees.feature, trees.threshold, trees.n_levels, lists
    )
    return Packed(nodes, lists, (columns[:n_listed].copy(), amounts[:n_listed].copy()), on_lists)


@kernel
def _pack_values(nodes: Records, tree_sizes: Ints, values: Floats, n_scores: int) -> None:
    start = 0
    for tree, size in enumerate(tree_sizes):
        for index in range(uint64(start), uint64(start + size)):
            nodes[index].number, nodes[index].link, nodes[index].test = values[index], tree % n_scores, 0
        start += size


@kernel
def _pack_shares(nodes: Records, n_children: Ints, counts: Any, columns: Ints, amounts: Floats) -> int:
    """Returns how many `columns` and `amounts` it listed."""
    sizes, codes, weights, totals = counts
    first, n_listed = uint64(0), 0
    for index in range(len(nodes)):
        node, size = nodes[index], sizes[index]
        node.number, node.link, node.test = weights[first] / totals[index], codes[first], 0
        if size * (n_children[index] == 0) > 1:
            node.link, node.test = n_listed, size
            for output in range(first, first + uint64(size)):
                columns[n_listed], amounts[n_listed] = codes[output], weights[output] / totals[index]
                n_listed += 1
        first += uint64(size)
    return n_listed


@kernel
def _pack_branches(
    nodes: Records,
    tree_sizes: Ints,
    branches: Ints,
    feature: Ints,
    threshold: Floats,
    n_levels: Ints,
    lists: Any,
) -> bool:
    """Returns whether any has to list its levels."""
    n_children, missing_child, level_codes, level_children = lists
    on_lists, next_tree, next_root, child, start = False, 0, 0, 0, 0
    for index in branches:
        while index >= next_root:
            child, next_root, next_tree = next_root + 1, next_root + tree_sizes[next_tree], next_tree + 1
        node, stop = nodes[index], start + n_levels[index]
        flags = _FIRST_IS_SPLIT * (n_children[child] > 0) + _SECOND_IS_SPLIT * (n_children[child + 1] > 0)
        if start == stop:
            node.number = threshold[index]
            flags += MISSING_SECOND * missing_child[index]
        elif n_children[index] == 2 and level_codes[stop - 1] < MASK_LEVELS:
            mask = -missing_child[index]  # all ones or all zeros: unlisted levels follow missing values
            for listed in range(start, stop):
                mask ^= int64(level_children[listed] != missing_child[index]) << level_codes[listed]
            node.mask = mask
            flags += BY_MASK
        else:
            node.mask, on_lists = start << 32 | stop - start, True
            flags += BY_LIST
        node.link, node.test = child, feature[index] << FLAG_BITS | flags
        child, start = child + n_children[index], stop
    return on_lists
