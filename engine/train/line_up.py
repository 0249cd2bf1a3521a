"""Puts each trial's samples in the order of its feature, by the cheapest of three means.

A feature with few values at the node is counted into cells. One that was sorted at the root, and
kept in order by `partition`, is only read out. Any other is sorted now. A key is `rank << 32 | the
sample's place in its node`.
"""

from typing import Any

from engine.arrays import Floats, Ints, Records
from engine.kernel import inlined, int64, kernel, uint32, uint64
from engine.train.records import MEDIANS, TWO_CLASSES

MAX_CELLS = 2**14
DIGIT_BITS = 11
_CELLS_A_SAMPLE = 2
_COPIES = 4
_SHORT = 64


@kernel
def line_up(
    rules: Records,
    features: Records,
    nodes: Records,
    samples: Records,
    ranks: Ints,
    keys: Ints,
    values: Floats,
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
    local, sorting, spare, buckets, cells = scratch
    n_runs = n_entries = 0
    for index in range(first, len(trials)):
        trial = trials[index]
        if n_entries >= block_size and trial.contest != trials[index - 1].contest:
            break
        node, feature = nodes[trial.node], features[trial.feature]
        rows, out = samples[node.start : node.stop], entries[n_entries:]
        if feature.presorted >= 0:
            written = _read_out(keys[feature.presorted, node.start : node.stop], rows, out)
        else:
            gathered = local[: len(rows)]
            least, most = _gather(ranks[trial.feature], rows, gathered)
            halved = rule.random_cuts and not feature.categorical
            last_rank = 0
            if halved:
                last_rank = _cut_at_random(
                    trial, values[feature.first_value :], feature.missing_rank, least, most, gathered
                )
                least, most = 0, 2
            n_cells = (most - least + 1) * node.n_classes
            if rule.tally != MEDIANS and n_cells <= min(_CELLS_A_SAMPLE * len(rows), MAX_CELLS):
                if rule.tally >= TWO_CLASSES:
                    written = _count(gathered, least, n_cells, node.n_classes, rows, cells, out, True)
                else:
                    written = _count(gathered, least, n_cells, 1, rows, cells, out, False)
            else:
                _sort(gathered, least, most, sorting[: len(rows)], spare[: len(rows)], buckets)
                written = _read_out(sorting[: len(rows)], rows, out)
            if halved:
                for position in range(written):
                    side = out[position].rank
                    out[position].rank = feature.missing_rank if side == 2 else last_rank + side
        run = runs[n_runs]
        run.trial, run.start, run.stop = index, n_entries, n_entries + written
        run.only_cut, run.handicap = -1, 0.0
        n_runs += 1
        n_entries += written
    return n_runs


@kernel
def presort(nodes: Records, samples: Records, ranks: Ints, chosen: Ints, keys: Ints, scratch: Any) -> None:
    """Fills a row of `keys` for each chosen feature."""
    local, _, spare, buckets, _ = scratch
    for position, feature in enumerate(chosen):
        for index in range(len(nodes)):
            node = nodes[index]
            rows = samples[node.start : node.stop]
            gathered = local[: len(rows)]
            least, most = _gather(ranks[feature], rows, gathered)
            _sort(gathered, least, most, keys[position, node.start : node.stop], spare[: len(rows)], buckets)


@inlined
def _gather(ranks: Ints, rows: Records, gathered: Ints) -> tuple[Any, Any]:
    least, most = uint32(2**32 - 1), uint32(0)
    for position in range(len(rows)):
        gathered[position] = rank = ranks[rows[position].row]
        least, most = min(least, rank), max(most, rank)
    return int64(least), int64(most)


@inlined
def _read_out(keys: Ints, rows: Records, out: Records) -> int:
    for position in range(len(keys)):
        key, entry = keys[position], out[position]
        sample = rows[uint32(key)]
        entry.rank, entry.count, entry.weight, entry.tallied = key >> 32, 1, sample.weight, sample.tallied
    return len(keys)


@inlined
def _count(
    ranks: Ints,
    least: int,
    n_cells: int,
    n_classes: int,
    rows: Records,
    cells: Records,
    out: Records,
    by_class: bool,
) -> Any:
    """An entry for each rank and class that occurs. `cells` is all zero before and after."""
    # Neighbouring rows often share a cell. Separate copies spare each from waiting on the one before.
    copies = _COPIES if n_cells * _COPIES * 8 <= min(len(rows), MAX_CELLS) else 1
    for position in range(len(rows)):
        sample = rows[position]
        index = (ranks[position] - least) * n_classes + sample.slot
        cell = cells[uint64(index + (position & copies - 1) * n_cells)]
        cell.count += 1
        cell.weight += sample.weight
        if not by_class:
            cell.tallied += sample.weight * sample.tallied
    for copy in range(1, copies):
        for index in range(n_cells):
            cell, other = cells[index], cells[copy * n_cells + index]
            cell.count += other.count
            cell.weight += other.weight
            cell.tallied += other.tallied
            other.count, other.weight, other.tallied = 0, 0.0, 0.0

    written, rank, slot = uint64(0), least, 0
    for index in range(n_cells):
        cell, entry = cells[index], out[written]
        entry.rank, entry.count, entry.weight = rank, cell.count, cell.weight
        entry.tallied = slot if by_class else cell.tallied / cell.weight
        written += uint64(cell.count != 0)
        cell.count, cell.weight, cell.tallied = 0, 0.0, 0.0
        rank_ends = slot + 1 == n_classes
        rank, slot = rank + rank_ends, (slot + 1) * (not rank_ends)
    return int64(written)


@kernel
def _sort(ranks: Ints, least: int, most: int, keys: Ints, spare: Ints, buckets: Ints) -> None:
    """Fills `keys` in order of rank, and among equal ranks in order of place."""
    size = len(ranks)
    if size > _SHORT or most - least >= 2**25:
        _radix_sort(ranks, least, most, keys, spare, buckets)
    elif size <= 8:
        _place_by_comparing(ranks, least, keys, buckets, 8)
    elif size <= 16:
        _place_by_comparing(ranks, least, keys, buckets, 16)
    elif size <= 32:
        _place_by_comparing(ranks, least, keys, buckets, 32)
    else:
        _place_by_comparing(ranks, least, keys, buckets, _SHORT)


@inlined
def _place_by_comparing(ranks: Ints, least: int, keys: Ints, tagged: Ints, width: int) -> None:
    """A key's place is the number of smaller keys. At a fixed width that is a few vector instructions."""
    for position in range(width):
        tagged[position] = 2**32 - 1
    for position in range(len(ranks)):
        tagged[position] = (ranks[position] - least) * _SHORT + position
    for position in range(len(ranks)):
        own, smaller = tagged[position], uint32(0)
        for other in range(width):
            smaller = uint32(smaller + uint32(tagged[other] < own))
        keys[smaller] = int64(ranks[position]) << 32 | position


@inlined
def _radix_sort(ranks: Ints, least: int, most: int, keys: Ints, spare: Ints, buckets: Ints) -> None:
    bits = _bit_length(most - least)
    widest = min(_bit_length(len(ranks)) + 1, DIGIT_BITS)
    passes = max((bits + widest - 1) // widest, 1)
    width = (bits + passes - 1) // passes
    mask = (1 << width) - 1
    source, target = (spare, keys) if passes % 2 else (keys, spare)
    for position in range(len(ranks)):
        source[position] = int64(ranks[position]) << 32 | position
    for digit in range(passes):
        shift, floor = 32 + digit * width, least << 32
        buckets[: mask + 1] = 0
        for position in range(len(source)):
            buckets[uint64((source[position] - floor) >> shift & mask)] += 1
        before = 0
        for bucket in range(mask + 1):
            buckets[bucket], before = before, before + buckets[bucket]
        for position in range(len(source)):
            key = source[position]
            own = uint64((key - floor) >> shift & mask)
            place = buckets[own]
            target[place], buckets[own] = key, place + 1
        source, target = target, source


@inlined
def _bit_length(number: int) -> int:
    bits = 0
    while number >> bits:
        bits += 1
    return bits


@inlined
def _cut_at_random(
    trial: Records, values: Floats, missing_rank: int, least: int, most: int, ranks: Ints
) -> int:
    """Draws a threshold among the node's values, and turns `ranks` into 0 (below), 1 or 2 (missing).

    Returns the last rank at or below the threshold.
    """
    if most == missing_rank:
        most = least
        for rank in ranks:
            most = max(most, rank * (rank != missing_rank))
    low, high, share = values[least], values[most], trial.threshold
    drawn = low * (1 - share) + high * share  # high - low could overflow
    trial.threshold = threshold = drawn if low <= drawn < high else low
    last, size = least, most - least
    while size > 1:
        half = size >> 1
        last += half * (values[last + half] <= threshold)
        size -= half
    for position in range(len(ranks)):
        ranks[position] = (ranks[position] > uint32(last)) + (ranks[position] == uint32(missing_rank))
    return last
