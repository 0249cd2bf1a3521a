"""Moves each split node's samples to its children, in place and in order."""

from typing import Any

from engine.arrays import Ints, Records
from engine.intrinsics import copy_record
from engine.kernel import inlined, int64, kernel, uint32, uint64
from engine.train.random_cuts import Values, fetch_values, rank_sides
from engine.train.records import TIE, copy_records
from engine.train.summary import Totals, summarise

_PLACE = 2**32 - 1


@kernel
def partition(
    rules: Records,
    features: Records,
    nodes: Records,
    splits: Records,
    levels: Records,
    ranks: Ints,
    keys: Ints,
    values: Values,
    samples: Records,
    moves: Ints,
    scratch: Any,
    depth: int,
    children: Records,
    counts: Records,
) -> Totals:
    """Records each split in its node, and makes its `children`, at that depth, while they are in the cache.

    With `keys`, `moves` gets `place in its child << 1 | child` for each sample, by old position.
    """
    _, _, sizes, own_values = scratch
    n_children = n_counts = n_open = open_samples = 0
    for index in range(len(splits)):
        split = splits[index]
        node, feature = nodes[split.node], features[split.feature]
        rows, own_moves = samples[node.start : node.stop], moves[node.start : node.stop]
        # Ranks are fetched in a loop of their own, so that many cache misses are in flight at once.
        if feature.presorted >= 0:
            own_keys = keys[feature.presorted, node.start : node.stop]
            for position in range(len(rows)):
                own_moves[uint32(own_keys[position])] = own_keys[position] >> 32
        elif feature.by_value:
            fetch_values(values, split.feature, split.feature, rows, own_values)
            rank_sides(own_values, split.threshold, feature.missing_rank, own_moves)
        else:
            column = ranks[split.feature]
            for position in range(len(rows)):
                own_moves[position] = column[rows[position].row]
        if split.n_levels:
            listed = levels[split.first_level : split.first_level + split.n_levels]
            _move_by_level(split, listed, rows, own_moves, scratch)
        elif len(keys):
            _move_by_rank(split, node, feature.missing_rank, rows, own_moves, scratch, True)
        else:
            _move_by_rank(split, node, feature.missing_rank, rows, own_moves, scratch, False)

        own, start = children[n_children : n_children + split.n_children], int64(node.start)
        for child in range(len(own)):
            new = own[child]
            new.start, new.stop = start, start + sizes[child]
            new.tree, new.seed, new.constant = node.tree, node.seed + uint64(child), node.constant
            start += sizes[child]
        counted, opened, held = summarise(rules, own, depth, samples, counts[n_counts:])
        n_children, n_counts = n_children + len(own), n_counts + counted
        n_open, open_samples = n_open + opened, open_samples + held

        heaviest = 0
        for child in range(1, len(own)):
            heaviest = child if own[child].weight > own[heaviest].weight * (1 + TIE) else heaviest
        node.feature, node.threshold, node.n_levels = split.feature, split.threshold, split.n_levels
        node.n_children, node.first_level = split.n_children, split.first_level
        node.missing_child = heaviest if split.missing_child < 0 else split.missing_child
    return n_counts, n_open, open_samples


@inlined
def _move_by_rank(
    split: Records, node: Records, missing_rank: int, rows: Records, moves: Ints, scratch: Any, noting: bool
) -> None:
    """Also finds a row with the value on either side of the cut, to place the threshold between."""
    spare, _, sizes, _ = scratch
    last_rank, next_rank = uint64(split.last_rank), uint64(split.next_rank)
    # Counted from just past the cut, the first side's ranks wrap round to be the largest.
    past_cut = last_rank + uint64(1)
    n_second_ranks = uint64(missing_rank + (split.missing_child != 0)) - past_cut
    row_below = row_above = uint32(0)
    n_second = uint64(0)
    for position in range(uint64(len(rows))):
        rank, sample = uint64(moves[position]), rows[position]
        row = sample.row
        # Written to both sides and kept by one: there is no branch to guess.
        copy_record(sample, spare[n_second])
        copy_record(sample, rows[position - n_second])
        row_below = row if rank == last_rank else row_below
        row_above = row if rank == next_rank else row_above
        goes_second = rank - past_cut < n_second_ranks
        if noting:
            place = n_second if goes_second else position - n_second
            moves[position] = place << uint64(1) | uint64(goes_second)
        n_second += uint64(goes_second)
    node.row_below, node.row_above = row_below, row_above
    sizes[0], sizes[1] = len(rows) - int64(n_second), n_second
    copy_records(spare[: sizes[1]], rows[sizes[0] :])


@inlined
def _move_by_level(split: Records, listed: Records, rows: Records, moves: Ints, scratch: Any) -> None:
    """`child_of_level` counts from 1, and is all 0 before and after, so unused levels cost nothing."""
    spare, child_of_level, sizes, _ = scratch
    for index in range(len(listed)):
        child_of_level[listed[index].code] = listed[index].child + 1
    sizes[: split.n_children] = 0
    missing_child = split.missing_child
    for position in range(len(rows)):
        child = child_of_level[moves[position]] - 1
        moves[position] = child = uint32(missing_child if child < 0 else child)
        sizes[child] += 1
    for index in range(len(listed)):
        child_of_level[listed[index].code] = 0

    ends = sizes[split.n_children :]
    for child in range(split.n_children):
        ends[child] = ends[child - 1] + sizes[child - 1] if child else 0
    n_first = sizes[0]
    for position in range(len(rows)):
        child = moves[position]
        place = ends[child]
        ends[child] = place + 1
        copy_record(rows[position], spare[uint64(place)])
        moves[position] = (place - child * n_first) * 2 + child
    copy_records(spare[: len(rows)], rows)


@kernel
def partition_keys(children: Records, moves: Ints, keys: Ints, spare: Ints) -> None:
    """Keeps presorted features in order through two-way splits, for the children that are still open."""
    for pair in range(0, len(children), 2):
        first, second = children[pair], children[pair + 1]
        for feature in range(len(keys) if first.open or second.open else 0):
            own_keys, own_moves = keys[feature, first.start : second.stop], moves[first.start : second.stop]
            n_second = uint64(0)
            for position in range(uint64(len(own_keys))):
                key = own_keys[position]
                move = own_moves[uint32(key)]
                own_keys[position - n_second] = spare[n_second] = key & ~_PLACE | move >> 1
                n_second += uint64(move & 1)
            second_keys = keys[feature, second.start : second.stop]
            for position in range(len(second_keys)):
                second_keys[position] = spare[position]
