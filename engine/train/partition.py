"""Moves each split node's samples to its children, in place and in order."""

from typing import Any

from engine.arrays import Ints, Records
from engine.kernel import inlined, int64, kernel, uint32, uint64
from engine.model.trees import PRESENT

_PLACE = 2**32 - 1


@kernel
def partition(
    features: Records,
    nodes: Records,
    splits: Records,
    levels: Records,
    ranks: Ints,
    samples: Records,
    moves: Ints,
    scratch: Any,
    children: Records,
    applied: Records,
) -> int:
    """Records each split in its node, starts its `children`, and lists its levels in `applied`.

    `moves` gets `child << 32 | place in that child` for each sample, by its old position.
    Returns how many levels it listed.
    """
    spare, child_of_level, sizes = scratch
    n_children = n_applied = 0
    for index in range(len(splits)):
        split = splits[index]
        node, missing_rank = nodes[split.node], features[split.feature].missing_rank
        rows, own_moves = samples[node.start : node.stop], moves[node.start : node.stop]
        sizes[: split.n_children] = 0
        if split.n_levels:
            listed = levels[split.first_level : split.first_level + split.n_levels]
            _route_levels(split, listed, ranks[split.feature], rows, child_of_level, own_moves, sizes)
            for level in range(len(listed)):
                applied[n_applied] = listed[level]
                n_applied += 1
        else:
            _route_numbers(split, node, missing_rank, ranks[split.feature], rows, own_moves, sizes)

        family = children[n_children : n_children + split.n_children]
        n_children += split.n_children
        start = 0
        for child in range(len(family)):
            new = family[child]
            new.start, new.stop = node.start + start, node.start + start + sizes[child]
            new.tree, new.seed = node.tree, node.seed + uint64(child)
            sizes[child], start = start, start + sizes[child]
        for position in range(len(rows)):
            move = own_moves[position]
            spare[uint64(sizes[uint64(move >> 32)] + (move & _PLACE))] = rows[position]
        for position in range(len(rows)):
            rows[position] = spare[position]

        node.feature, node.threshold, node.n_levels = split.feature, split.threshold, split.n_levels
        node.n_children, node.missing_child = split.n_children, split.missing_child
        if split.missing_child < 0:
            node.missing_child = _heaviest(family, samples)
    return n_applied


@inlined
def _heaviest(family: Records, samples: Records) -> int:
    """The first among equals."""
    heaviest, most = 0, 0.0
    for child in range(len(family)):
        weight = 0.0
        for position in range(family[child].start, family[child].stop):
            weight += samples[position].weight
        if weight > most * (1 + 1e-12):
            heaviest, most = child, weight
    return heaviest


@inlined
def _route_numbers(
    split: Records, node: Records, missing_rank: int, ranks: Ints, rows: Records, moves: Ints, sizes: Ints
) -> None:
    """Also finds the rows with the values on either side of the cut, which place the threshold."""
    last_rank, goes_first = split.last_rank, missing_rank if split.missing_child == 0 else -1
    edge = (int64(last_rank) + 1) << 32
    below = above = uint64(2**64 - 1)
    n_second = 0
    for position in range(len(rows)):
        row = rows[position].row
        rank = ranks[row]
        second = int64((rank > last_rank) & (rank != goes_first))
        moves[position] = second << 32 | n_second & -second | (position - n_second) & second - 1
        n_second += second
        # Unsigned, a row on the wrong side of the edge is very far from it.
        distance = uint64((int64(rank) << 32 | row) - edge)
        below, above = min(below, ~distance), min(above, distance)
    if split.threshold != PRESENT:
        node.row_below, node.row_above = uint32(~below), uint32(above)
    sizes[0], sizes[1] = len(rows) - n_second, n_second


@inlined
def _route_levels(
    split: Records,
    listed: Records,
    ranks: Ints,
    rows: Records,
    child_of_level: Ints,
    moves: Ints,
    sizes: Ints,
) -> None:
    """`child_of_level` is all -1 before and after, so the work does not grow with the column's levels."""
    for index in range(len(listed)):
        child_of_level[listed[index].code] = listed[index].child
    missing_child = split.missing_child
    for position in range(len(rows)):
        child = child_of_level[ranks[rows[position].row]]
        child = uint32(missing_child if child < 0 else child)
        moves[position] = int64(child) << 32 | sizes[child]
        sizes[child] += 1
    for index in range(len(listed)):
        child_of_level[listed[index].code] = -1


@kernel
def partition_keys(children: Records, moves: Ints, keys: Ints, spare: Ints) -> None:
    """Keeps presorted features in order through two-way splits, for the children that are still open."""
    for feature in range(len(keys)):
        for pair in range(0, len(children), 2):
            first, second = children[pair], children[pair + 1]
            if not (first.open or second.open):
                continue
            own_keys, own_moves = keys[feature, first.start : second.stop], moves[first.start : second.stop]
            n_second = uint64(0)
            for position in range(uint64(len(own_keys))):
                key = own_keys[position]
                move = own_moves[uint32(key)]
                # Written to both sides and kept by one: there is no branch to guess.
                own_keys[position - n_second] = spare[n_second] = key & ~_PLACE | move & _PLACE
                n_second += uint64(move >> 32)
            second_keys = keys[feature, second.start : second.stop]
            for position in range(len(second_keys)):
                second_keys[position] = spare[position]
