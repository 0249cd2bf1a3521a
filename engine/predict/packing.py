"""Nodes packed into 16 bytes each, next to their siblings."""

from typing import Any

import numpy as np

from engine.arrays import Floats, Ints, Records
from engine.kernel import int64, kernel

# A branch holds its threshold, its first child, and `feature << 5 | flags`. A leaf holds its first
# output, that output's column, and `how many more outputs << 5`. `mask` overlays `number`.
NODE = np.dtype(
    {
        "names": ["number", "mask", "link", "test"],
        "formats": ["f8", "u8", "u4", "u4"],
        "offsets": [0, 0, 8, 12],
    }
)
MISSING_SECOND_BIT, BY_MASK_BIT, FLAG_BITS = 2, 3, 5
_FIRST_IS_LEAF, _SECOND_IS_LEAF, BY_LIST = 1, 2, 16
MISSING_SECOND, BY_MASK = 1 << MISSING_SECOND_BIT, 1 << BY_MASK_BIT
MASK_LEVELS = 63  # a mask's last bit is the missing value's


@kernel
def pack(
    nodes: Records, first_child: Ints, feature: Ints, threshold: Floats, lists: Any, outputs: Any
) -> None:
    n_children, missing_child, level_offsets, level_codes, level_children = lists
    output_offsets, columns, amounts = outputs
    for index in range(len(nodes)):
        node = nodes[index]
        if n_children[index] == 0:
            first = output_offsets[index]
            node.number, node.link = amounts[first], columns[first]
            node.test = (output_offsets[index + 1] - first - 1) << FLAG_BITS
            continue
        child = first_child[index]
        flags = _FIRST_IS_LEAF * (n_children[child] == 0) + _SECOND_IS_LEAF * (n_children[child + 1] == 0)
        start, stop = level_offsets[index], level_offsets[index + 1]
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
            flags += BY_LIST
        node.link, node.test = child, feature[index] << FLAG_BITS | flags
