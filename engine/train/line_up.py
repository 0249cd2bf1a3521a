"""Puts each trial's samples in the order of its feature, by the cheapest of three means.

A feature with few values at the node is counted into cells. One that was sorted at the root, and
kept in order by `partition`, is only read out. Any other is sorted now.
"""

from typing import Any

from engine.arrays import Ints, Records
from engine.intrinsics import prefetch
from engine.kernel import inlined, int64, kernel, uint32, uint64
from engine.train.counting import count, worth_counting
from engine.train.random_cuts import (
    MISSING_SIDE,
    Values,
    cut_entries,
    draw_threshold,
    fetch_values,
    rank_sides,
)
from engine.train.records import MEDIANS, TWO_CLASSES
from engine.train.sorting import SHORT, sort_keys


@kernel
def line_up(
    rules: Records,
    features: Records,
    nodes: Records,
    samples: Records,
    ranks: Ints,
    keys: Ints,
    values: Values,
    trials: Records,
    first: int,
    block_size: int,
    scratch: Any,
    entries: Records,
    runs: Records,
) -> int:
    """Gives a run to each trial from `first`, in whole contests, until a block is full.

    Returns how many runs it wrote.
    """
    rule = rules[0]
    local, _, _, _, cells, own_values = scratch
    n_runs = n_entries = 0
    for index in range(first, len(trials)):
        trial = trials[index]
        if n_entries >= block_size and trial.contest != trials[index - 1].contest:
            break
        node, feature = nodes[trial.node], features[trial.feature]
        rows, out = samples[node.start : node.stop], entries[n_entries:]
        upcoming = trials[min(index + 1, len(trials) - 1)].feature
        counted = rule.min_samples_leaf > 1 or (feature.many_levels and not rule.weights_repeat)
        # No cut parts the missing values, so they need no order and an entry a class will do.
        pools_missing = len(rows) > SHORT and rule.tally != MEDIANS
        if feature.presorted >= 0:
            own_keys = keys[feature.presorted, node.start : node.stop]
            gaps = pools_missing and own_keys[-1] >> 32 == feature.missing_rank
            n_apart = _first_missing(own_keys, feature.missing_rank) if gaps else len(rows)
            written = _read_out(own_keys[:n_apart], rows, out)
            written += _pool(rule, node, feature.missing_rank, own_keys[n_apart:], rows, out[written:])
        elif not feature.by_value and worth_counting(rule, node, feature.missing_rank + 1):
            written = count(
                rule,
                node,
                counted,
                ranks[trial.feature],
                ranks[upcoming],
                True,
                0,
                feature.missing_rank,
                rows,
                cells,
                out,
            )
        else:
            gathered = local[: len(rows)]
            if feature.by_value:
                low, high = fetch_values(values, trial.feature, upcoming, rows, own_values)
                threshold = draw_threshold(trial, low, high)
                least, most = 0, 1 + rank_sides(own_values, threshold, MISSING_SIDE, gathered)
            else:
                least, most = _gather(ranks[trial.feature], ranks[upcoming], rows, gathered)
            gaps = pools_missing and most == feature.missing_rank
            if gaps and not worth_counting(rule, node, most - least + 1):
                written = _sort_present(rule, node, gathered, least, most, rows, scratch, out)
            else:
                written = _count_or_sort(rule, node, counted, gathered, least, most, rows, scratch, out)
        if feature.by_value:
            last = written - 1
            while out[last].rank == MISSING_SIDE:
                out[last].rank, last = feature.missing_rank, last - 1
        elif rule.random_cuts and not feature.categorical:
            cut_entries(trial, values, feature.missing_rank, out[:written])
        run = runs[n_runs]
        run.trial, run.start, run.stop = index, n_entries, n_entries + written
        run.only_cut, run.handicap = -1, 0.0
        n_runs += 1
        n_entries += written
    return n_runs


@kernel
def presort(nodes: Records, samples: Records, ranks: Ints, chosen: Ints, keys: Ints, scratch: Any) -> None:
    """Fills a row of `keys` for each chosen feature."""
    local, _, spare, buckets, _, _ = scratch
    for position, feature in enumerate(chosen):
        for index in range(len(nodes)):
            node = nodes[index]
            rows = samples[node.start : node.stop]
            gathered = local[: len(rows)]
            least, most = _gather(ranks[feature], ranks[feature], rows, gathered)
            sort_keys(
                gathered, least, most, keys[position, node.start : node.stop], spare[: len(rows)], buckets
            )


@inlined
def _gather(ranks: Ints, upcoming: Ints, rows: Records, gathered: Ints) -> tuple[Any, Any]:
    """Returns the least and the most. The `upcoming` ranks are called into the cache meanwhile."""
    for position in range(len(rows)):
        prefetch(upcoming, rows[position].row)
        gathered[position] = ranks[rows[position].row]
    # A loop of their own is vectorised. In the one above, each would be a branch that waits on memory.
    least, most = uint32(2**32 - 1), uint32(0)
    for position in range(len(rows)):
        least, most = min(least, gathered[position]), max(most, gathered[position])
    return int64(least), int64(most)


@inlined
def _read_out(keys: Ints, rows: Records, out: Records) -> int:
    for position in range(len(keys)):
        key, entry = keys[position], out[position]
        sample = rows[uint32(key)]
        entry.rank, entry.count, entry.weight, entry.tallied = key >> 32, 1, sample.weight, sample.tallied
    return len(keys)


@inlined
def _first_missing(keys: Ints, missing_rank: int) -> int:
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if keys[middle] >> 32 < missing_rank else (low, middle)
    return low


@inlined
def _sort_present(
    rule: Records,
    node: Records,
    ranks: Ints,
    least: int,
    missing_rank: int,
    rows: Records,
    scratch: Any,
    out: Records,
) -> int:
    local, keys, spare, buckets, _, _ = scratch
    places = local[len(local) // 2 :]
    n_present, n_missing = uint64(0), uint64(0)
    for position in range(len(ranks)):
        ranks[n_present] = rank = ranks[position]
        places[n_present] = spare[n_missing] = position
        n_present += uint64(rank != missing_rank)
        n_missing += uint64(rank == missing_rank)
    size = int64(n_present)
    n_pooled = _pool(rule, node, missing_rank, spare[:n_missing], rows, out[size:])
    sort_keys(ranks[:size], least, missing_rank, keys[:size], spare[:size], buckets)
    for position in range(size):
        keys[position] = keys[position] >> 32 << 32 | places[uint32(keys[position])]
    return _read_out(keys[:size], rows, out) + n_pooled


@inlined
def _pool(rule: Records, node: Records, rank: int, keys: Ints, rows: Records, out: Records) -> int:
    """An entry for each class among the samples that `keys` name. Those of one class are adjacent."""
    by_class, written, start = rule.tally >= TWO_CLASSES, 0, 0
    while start < len(keys):
        slot, stop, weight, total = rows[uint32(keys[start])].slot, start, 0.0, 0.0
        while stop < len(keys) and rows[uint32(keys[uint64(stop)])].slot == slot:
            sample = rows[uint32(keys[uint64(stop)])]
            stop, weight, total = stop + 1, weight + sample.weight, total + sample.weight * sample.tallied
        entry = out[written]
        entry.rank, entry.count, entry.weight = rank, stop - start, weight
        entry.tallied = slot if by_class else total / weight
        written, start = written + 1, stop
    return written


@inlined
def _count_or_sort(
    rule: Records,
    node: Records,
    counted: bool,
    ranks: Ints,
    least: int,
    most: int,
    rows: Records,
    scratch: Any,
    out: Records,
) -> Any:
    _, keys, spare, buckets, cells, _ = scratch
    if worth_counting(rule, node, most - least + 1):
        return count(rule, node, counted, ranks, ranks, False, least, most, rows, cells, out)
    sort_keys(ranks, least, most, keys[: len(rows)], spare[: len(rows)], buckets)
    return _read_out(keys[: len(rows)], rows, out)
