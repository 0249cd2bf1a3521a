"""Sending rows down trees.

A block of rows steps through one tree together, so the processor overlaps their cache misses and
has no branch to guess. A few rows go one at a time, through a block of trees together. Each node is
packed into 16 bytes, next to its siblings.
"""

from typing import Any

import numpy as np

from engine.arrays import Floats, Ints, Records
from engine.kernel import allocating_kernel, inlined, int64, kernel, uint32, uint64
from engine.model.trees import Trees

# A branch holds its threshold, its first child, and `feature << 5 | flags`. A leaf holds its first
# output, that output's column, and `how many more outputs << 5`. `mask` overlays `number`.
_NODE = np.dtype(
    {
        "names": ["number", "mask", "link", "test"],
        "formats": ["f8", "u8", "u4", "u4"],
        "offsets": [0, 0, 8, 12],
    }
)
_MISSING_SECOND_BIT, _BY_MASK_BIT, _FLAG_BITS = 2, 3, 5
_FIRST_IS_LEAF, _SECOND_IS_LEAF, _BY_LIST = 1, 2, 16
_MISSING_SECOND, _BY_MASK = 1 << _MISSING_SECOND_BIT, 1 << _BY_MASK_BIT
_MASK_LEVELS = 63  # a mask's last bit is the missing value's
_BLOCK = 256
_FEW_ROWS = 8

_EVERY_ROW = np.empty((0, 0), np.uint8)
EVERY_TREE = slice(None)


class Router:
    """Trees, packed for prediction. Values are C-ordered (rows, features)."""

    def __init__(self, trees: Trees, n_scores: int = 1) -> None:
        """Boosted trees take turns among `n_scores` outputs."""
        offsets, columns, amounts = trees.outcomes.sparse_outputs
        if n_scores > 1:
            columns = (trees.tree_of_node % n_scores).astype(np.int32)
        self._outputs = offsets, columns, amounts
        self._roots = trees.roots
        self._lists = (
            trees.n_children,
            trees.missing_child,
            trees.level_offsets,
            trees.level_codes,
            trees.level_children,
        )
        self._nodes = np.empty(len(trees.n_children), _NODE)
        _pack(self._nodes, trees.first_child, trees.feature, trees.threshold, self._lists, self._outputs)

    def leaves(self, values: Floats) -> Ints:
        """(trees, rows): the node where each row ends."""
        leaves = np.empty((len(self._roots), len(values)), np.uint32)
        self._walk(self._roots, values, _EVERY_ROW, leaves, np.empty((0, 0)))
        return leaves

    def add_outputs(
        self, values: Floats, sums: Floats, left_out: Any = _EVERY_ROW, trees: slice = EVERY_TREE
    ) -> None:
        """Adds the leaves' outputs to `sums`, (rows, outputs), in tree order so that no batch changes a bit.

        With `left_out`, (trees, rows) as little-endian bits, a tree sees only the rows marked for it.
        """
        self._walk(self._roots[trees], values, left_out, np.empty((0, 0), np.uint32), sums)

    def _walk(self, roots: Ints, values: Floats, left_out: Any, leaves: Ints, sums: Floats) -> None:
        walk(self._nodes, roots, self._lists, self._outputs, values, left_out, leaves, sums)


@kernel
def _pack(
    nodes: Records, first_child: Ints, feature: Ints, threshold: Floats, lists: Any, outputs: Any
) -> None:
    n_children, missing_child, level_offsets, level_codes, level_children = lists
    output_offsets, columns, amounts = outputs
    for index in range(len(nodes)):
        node = nodes[index]
        if n_children[index] == 0:
            first = output_offsets[index]
            node.number, node.link = amounts[first], columns[first]
            node.test = (output_offsets[index + 1] - first - 1) << _FLAG_BITS
            continue
        child = first_child[index]
        flags = _FIRST_IS_LEAF * (n_children[child] == 0) + _SECOND_IS_LEAF * (n_children[child + 1] == 0)
        start, stop = level_offsets[index], level_offsets[index + 1]
        if start == stop:
            node.number = threshold[index]
            flags += _MISSING_SECOND * missing_child[index]
        elif n_children[index] == 2 and level_codes[stop - 1] < _MASK_LEVELS:
            mask = -missing_child[index]  # all ones or all zeros: unlisted levels follow missing values
            for listed in range(start, stop):
                mask ^= int64(level_children[listed] != missing_child[index]) << level_codes[listed]
            node.mask = mask
            flags += _BY_MASK
        else:
            flags += _BY_LIST
        node.link, node.test = child, feature[index] << _FLAG_BITS | flags


@allocating_kernel
def walk(
    nodes: Records,
    roots: Ints,
    lists: Any,
    outputs: Any,
    values: Floats,
    left_out: Any,
    leaves: Ints,
    sums: Floats,
) -> None:
    """Fills `leaves` or `sums`, whichever is not empty."""
    rows, moving, at = np.empty(_BLOCK, uint32), np.empty(_BLOCK, uint32), np.empty(_BLOCK, uint32)
    if len(values) < _FEW_ROWS and len(sums) and not len(left_out):
        _walk_across_trees(nodes, roots, lists, outputs, values, sums, moving, at)
        return
    on_levels, gaps = len(lists[3]) > 0, False
    for value in values.flat:
        gaps |= value != value
    for tree in range(len(roots)):
        for start in range(0, len(values), _BLOCK):
            block = values[start : start + _BLOCK]
            count = 0
            for row in range(len(block)):
                at[row] = roots[tree]
                rows[count] = moving[count] = row
                count += left_out[tree, (start + row) >> 3] >> (row & 7) & 1 if len(left_out) else 1
            n_moving = count if lists[0][roots[tree]] else 0
            while n_moving:
                # A loop for each case, so that none pays for a test that it cannot need.
                if on_levels:
                    n_moving = _step(nodes, lists, block, moving[:n_moving], at, True, True, False)
                elif gaps:
                    n_moving = _step(nodes, lists, block, moving[:n_moving], at, True, False, False)
                else:
                    n_moving = _step(nodes, lists, block, moving[:n_moving], at, False, False, False)
            if len(sums):
                for row in rows[:count]:
                    _add_leaf(nodes, outputs, at[row], sums[uint64(start) + row])
            else:
                for row in range(count):
                    leaves[tree, start + row] = at[row]


@inlined
def _walk_across_trees(
    nodes: Records,
    roots: Ints,
    lists: Any,
    outputs: Any,
    values: Floats,
    sums: Floats,
    moving: Ints,
    at: Ints,
) -> None:
    for row in range(len(values)):
        for start in range(0, len(roots), _BLOCK):
            count, n_moving = min(len(roots) - start, _BLOCK), 0
            for tree in range(count):
                at[tree], moving[n_moving] = roots[start + tree], tree
                n_moving += lists[0][at[tree]] != 0
            while n_moving:
                n_moving = _step(nodes, lists, values[row:], moving[:n_moving], at, True, True, True)
            for tree in range(count):
                _add_leaf(nodes, outputs, at[tree], sums[row])


@inlined
def _step(
    nodes: Records,
    lists: Any,
    block: Floats,
    moving: Ints,
    at: Ints,
    gaps: bool,
    on_levels: bool,
    one_row: bool,
) -> int:
    """Moves each row down one node, and keeps in `moving` those that are not yet at a leaf.

    With `one_row`, they are all the block's first, each in another tree.
    """
    kept = uint64(0)
    for position in range(len(moving)):
        row = moving[position]
        node = nodes[at[row]]
        test = uint64(node.test)
        value = block[uint32(0) if one_row else row, test >> uint64(_FLAG_BITS)]
        child = uint64(value > node.number)
        if gaps:
            child |= uint64(value != value) & test >> uint64(_MISSING_SECOND_BIT)
        if on_levels:
            bit = uint64(int64(value if value < _MASK_LEVELS else _MASK_LEVELS)) & uint64(63)
            by_mask = test >> uint64(_BY_MASK_BIT) & uint64(1)
            child ^= (child ^ node.mask >> bit) & by_mask
            if test & uint64(_BY_LIST):
                reached = node.link + _listed_child(lists, at[row], value)
                at[row], moving[kept] = reached, row
                kept += uint64(lists[0][reached] != 0)
                continue
        at[row], moving[kept] = node.link + child, row
        kept += ~(test >> child) & uint64(1)
    return int(int64(kept))


@inlined
def _listed_child(lists: Any, node: int, code: float) -> Any:
    _, missing_child, offsets, codes, children = lists
    first, size = offsets[node], offsets[node + 1] - offsets[node]
    while size > 1:
        half = size >> 1
        first += half * (codes[first + half] <= code)
        size -= half
    return children[first] if codes[first] == code else missing_child[node]


@inlined
def _add_leaf(nodes: Records, outputs: Any, index: int, sums: Floats) -> None:
    offsets, columns, amounts = outputs
    leaf = nodes[index]
    sums[leaf.link] += leaf.number
    if leaf.test:
        for output in range(offsets[index] + 1, offsets[index + 1]):
            sums[columns[output]] += amounts[output]
