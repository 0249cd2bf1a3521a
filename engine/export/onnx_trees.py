"""Trees as the attributes of ONNX's TreeEnsemble, which has only two-way branches.

A node of k children becomes k - 1 branches, numbered as a heap: place 1 is the node, the places under p are
2p and 2p + 1, and child c is at place k + c. That keeps even a split on thousands of levels shallow.
"""

from typing import Any

import numpy as np

from engine.arrays import Floats, Ints, offsets_of, ranges
from engine.model.trees import Trees

_AT_MOST, _MEMBER = 0, 6


def ensemble_attributes(trees: Trees, leaf_weights: Floats) -> dict[str, Any]:
    """Each tree is a target of its own, which gets its leaf's weight.

    A category must come as its level's position plus 1, and as a number beyond those if it has none.
    """
    is_leaf = trees.n_children == 0
    n_branches = np.maximum(trees.n_children - 1, 0)
    n_branches[trees.roots[is_leaf[trees.roots]]] = 1  # a lone leaf hangs from a branch, on both sides
    first_branch = offsets_of(n_branches)
    node = np.arange(len(is_leaf)).repeat(n_branches)
    place = ranges(np.ones_like(n_branches), n_branches)
    n_children, on_levels = trees.n_children[node], trees.n_levels[node] > 0

    # On levels, the true side is one that missing values do not take, so that only known levels are listed.
    missing_place = n_children + trees.missing_child[node].astype(np.int64)
    steps = np.frexp(missing_place)[1] - np.frexp(2 * place)[1]
    true_side = on_levels & (steps >= 0) & (missing_place >> np.maximum(steps, 0) == 2 * place)
    members, has_members = _members(trees, first_branch, true_side)

    attributes = {
        "n_targets": len(trees),
        "tree_roots": first_branch[trees.roots],
        "nodes_featureids": trees.feature[node],
        "nodes_modes": np.where(has_members, _MEMBER, _AT_MOST).astype(np.uint8),
        "nodes_splits": np.where(on_levels, 0.0, trees.threshold[node]),
        "nodes_missing_value_tracks_true": (~on_levels & (trees.missing_child[node] == 0)).astype(np.int64),
        "leaf_targetids": trees.tree_of_node[is_leaf],
        "leaf_weights": leaf_weights,
    }
    leaf_number = is_leaf.cumsum() - 1
    for name, below in (("true", 2 * place + true_side), ("false", 2 * place + ~true_side)):
        is_child = below >= n_children
        child = np.where(is_child & ~is_leaf[node], trees.first_child[node] + below - n_children, node)
        branch = first_branch[child] + np.where(is_child, 0, below - 1)
        attributes[f"nodes_{name}leafs"] = is_leaf[child].astype(np.int64)
        attributes[f"nodes_{name}nodeids"] = np.where(is_leaf[child], leaf_number[child], branch)
    return attributes | ({"membership_values": members} if len(members) else {})


def _members(trees: Trees, first_branch: Ints, true_side: Any) -> tuple[Floats, Any]:
    """The levels on the true side of each branch, with NaN after each branch's, and which have any."""
    node = np.arange(len(trees.n_levels)).repeat(trees.n_levels)
    place, code = trees.n_children[node] + trees.level_children, trees.level_codes + 1.0
    branches, codes = [np.empty(0, np.int64)], [np.empty(0)]
    while len(node):  # every level climbs from its child to the top of the heap
        branch = first_branch[node] + (place >> 1) - 1
        is_member = (place & 1) == true_side[branch]
        branches.append(branch[is_member])
        codes.append(code[is_member])
        climbing = place > 3
        node, place, code = node[climbing], place[climbing] >> 1, code[climbing]
    has_members = np.bincount(np.concatenate(branches), minlength=len(true_side)) > 0
    ends = np.flatnonzero(has_members)
    order = np.concatenate([*branches, ends]).argsort(kind="stable")
    return np.concatenate([*codes, np.full(len(ends), np.nan)])[order], has_members
