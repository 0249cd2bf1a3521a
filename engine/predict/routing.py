"""Sending rows down trees, in whichever of two ways suits. Neither has a branch to guess.

Many rows step through one tree together, or a few through many trees, so the processor overlaps their
cache misses. But among many small trees it is quicker to put every test to every row, a vector at a time.
"""

from typing import Any

import numpy as np

from engine.arrays import Floats, Ints, Records
from engine.kernel import allocating_kernel, inlined, int64, uint32, uint64
from engine.model.levels import child_of_level
from engine.model.trees import Trees
from engine.predict.packing import (
    BY_LIST,
    BY_MASK,
    BY_MASK_BIT,
    FLAG_BITS,
    MASK_LEVELS,
    MISSING_SECOND,
    MISSING_SECOND_BIT,
    pack,
)

_LANES = 256
_SWEPT_ROWS = 128
_MOST_NODES_SWEPT = 127  # in a tree, on average

_EVERY_ROW = np.empty((0, 0), np.uint8)
_NO_LEAVES = np.empty((0, 0), np.uint32)
EVERY_TREE = slice(None)


class Router:
    """Trees, packed for prediction. Values are C-ordered (rows, features)."""

    def __init__(self, trees: Trees, n_scores: int = 1) -> None:
        """Boosted trees take turns among `n_scores` outputs."""
        self._nodes, self._lists, self._outputs, self._on_lists = pack(trees, n_scores)
        self._roots = trees.roots
        self._are_small = len(self._nodes) <= _MOST_NODES_SWEPT * len(trees)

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
        roots, (n_rows, n_features) = self._roots[trees], values.shape
        if (
            self._are_small
            and n_rows >= _SWEPT_ROWS // 4
            and 2 * len(roots) > n_features
            and not len(left_out)
        ):
            _sweep(self._nodes, roots, self._lists, self._outputs, values, sums)
        else:
            self._walk(roots, values, left_out, _NO_LEAVES, sums)

    def _walk(self, roots: Ints, values: Floats, left_out: Any, leaves: Ints, sums: Floats) -> None:
        walk(self._nodes, roots, self._lists, self._on_lists, self._outputs, values, left_out, leaves, sums)


@allocating_kernel
def walk(
    nodes: Records,
    roots: Ints,
    lists: Any,
    on_lists: bool,
    outputs: Any,
    values: Floats,
    left_out: Any,
    leaves: Ints,
    sums: Floats,
) -> None:
    """Fills `leaves` or `sums`, whichever is not empty. A lane is `tree << row_bits | row`."""
    lanes, moving, at = np.empty(_LANES, uint32), np.empty(_LANES, uint32), np.empty(_LANES, uint32)
    on_levels, gaps = len(lists[2]) > 0, False
    for value in values.flat:
        gaps |= value != value
    row_bits = 0
    while 1 << row_bits < min(len(values), _LANES):
        row_bits += 1
    row_mask, n_together = uint32((1 << row_bits) - 1), _LANES >> row_bits
    for first in range(0, len(roots), n_together):
        for start in range(0, len(values), _LANES):
            block = values[start : start + _LANES]
            n_lanes = n_moving = uint64(0)
            for tree in range(first, min(first + n_together, len(roots))):
                root, lowest, before = uint32(roots[tree]), uint64((tree - first) << row_bits), n_lanes
                for row in range(len(block)):
                    at[lowest + uint64(row)], lanes[n_lanes] = root, lowest + uint64(row)
                    is_seen = left_out[tree, (start + row) >> 3] >> (row & 7) & 1 if len(left_out) else 1
                    n_lanes += uint64(is_seen)
                if lists[0][root]:
                    for position in range(n_lanes - before):
                        moving[n_moving + position] = lanes[before + position]
                    n_moving += n_lanes - before
            while n_moving:
                # A loop for each case, so that none pays for a test that it cannot need.
                if on_lists or (on_levels and gaps):
                    n_moving = _step(nodes, lists, block, row_mask, moving[:n_moving], at, True, True)
                elif on_levels:
                    n_moving = _step(nodes, lists, block, row_mask, moving[:n_moving], at, False, True)
                elif gaps:
                    n_moving = _step(nodes, lists, block, row_mask, moving[:n_moving], at, True, False)
                else:
                    n_moving = _step(nodes, lists, block, row_mask, moving[:n_moving], at, False, False)
            for lane in lanes[:n_lanes]:
                if len(sums):
                    _add_leaf(nodes, outputs, at[lane], sums, uint64(start) + (lane & row_mask))
                else:
                    leaves[uint64(first + (lane >> row_bits)), uint64(start) + (lane & row_mask)] = at[lane]


@allocating_kernel
def _sweep(nodes: Records, roots: Ints, lists: Any, outputs: Any, values: Floats, sums: Floats) -> None:
    """Takes each tree's branches in order, and moves on the rows that are at that branch."""
    n_children = lists[0]
    columns, at = np.zeros((values.shape[1], _SWEPT_ROWS)), np.empty(_SWEPT_ROWS, np.int64)
    for start in range(0, len(values), _SWEPT_ROWS):
        block = values[start : start + _SWEPT_ROWS]
        for row in range(len(block)):
            for feature in range(len(columns)):
                columns[feature, row] = block[row, feature]
        for root in roots:
            at[:] = root
            index, stop = root, root + 1
            while index < stop:
                if n_children[index]:
                    stop += n_children[index]
                    _pass_on(nodes[index], index, lists, columns, at)
                index += 1
            for row in range(len(block)):
                _add_leaf(nodes, outputs, uint64(at[row]), sums, uint64(start + row))


@inlined
def _pass_on(node: Records, index: int, lists: Any, columns: Floats, at: Ints) -> None:
    column, first, threshold, mask = columns[node.test >> FLAG_BITS], int64(node.link), node.number, node.mask
    if node.test & BY_LIST:
        for row in range(_SWEPT_ROWS):
            if at[row] == index:
                at[row] = first + _listed_child(lists, index, mask, column[row])
    elif node.test & BY_MASK:
        for row in range(_SWEPT_ROWS):
            code = column[row] if column[row] < MASK_LEVELS else MASK_LEVELS
            bit = np.float64(code + 2.0**52).view(np.uint64) & uint64(63)  # a cast would not be vectorised
            at[row] = first + int64(mask >> bit & uint64(1)) if at[row] == index else at[row]
    elif node.test & MISSING_SECOND:
        for row in range(_SWEPT_ROWS):
            child = first if column[row] <= threshold else first + 1
            at[row] = child if at[row] == index else at[row]
    else:
        for row in range(_SWEPT_ROWS):
            child = first + 1 if column[row] > threshold else first
            at[row] = child if at[row] == index else at[row]


@inlined
def _step(
    nodes: Records,
    lists: Any,
    block: Floats,
    row_mask: Any,
    moving: Ints,
    at: Ints,
    gaps: bool,
    on_levels: bool,
) -> Any:
    """Moves each lane down one node, and keeps in `moving` those that are not yet at a leaf.

    Lists of levels are looked at only with both `gaps` and `on_levels`.
    """
    kept = uint64(0)
    for position in range(len(moving)):
        lane = moving[position]
        node = nodes[at[lane]]
        test = uint64(node.test)
        value = block[lane & row_mask, test >> uint64(FLAG_BITS)]
        child = uint64(value > node.number)
        if gaps:
            child |= uint64(value != value) & test >> uint64(MISSING_SECOND_BIT)
        if on_levels:
            bit = uint64(int64(value if value < MASK_LEVELS else MASK_LEVELS)) & uint64(63)
            by_mask = test >> uint64(BY_MASK_BIT) & uint64(1)
            child ^= (child ^ node.mask >> bit) & by_mask
            if gaps and test & uint64(BY_LIST):
                reached = node.link + _listed_child(lists, at[lane], node.mask, value)
                at[lane], moving[kept] = reached, lane
                kept += uint64(lists[0][reached] != 0)
                continue
        at[lane], moving[kept] = node.link + child, lane
        kept += test >> child & uint64(1)
    return kept


@inlined
def _listed_child(lists: Any, node: int, span: Any, code: float) -> Any:
    _, missing_child, codes, children = lists
    first, size = int64(span >> uint64(32)), int64(uint32(span))
    return child_of_level(codes, children, first, size, code, missing_child[node])


@inlined
def _add_leaf(nodes: Records, outputs: Any, index: int, sums: Floats, row: int) -> None:
    columns, amounts = outputs
    leaf = nodes[index]
    if leaf.test:
        for output in range(uint64(leaf.link), uint64(leaf.link) + uint64(leaf.test)):
            sums[row, uint32(columns[output])] += amounts[output]
    else:
        sums[row, leaf.link] += leaf.number
