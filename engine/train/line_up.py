"""Puts each trial's samples in the order of its feature, by the cheapest of three means.

A feature with few values at the node is counted into cells. One that was sorted at the root, and
kept in order by `partition`, is only read out. Any other is sorted now. A key is `rank << 32 | the
sample's place in its node`.
"""

from typing import Any

import numpy as np

from engine.arrays import Floats, Ints, Records
from engine.kernel import inlined, int64, kernel, uint32, uint64
from engine.train.records import MEDIANS, TWO_CLASSES

MAX_CELLS = 2**14
ONE_PASS_BITS = 17
_DIGIT_BITS = 11
_CELLS_A_SAMPLE = 2
_COPIES = 4
_SHORT = 64
_MISSING_SIDE = 2
_FEW_TO_LOOK_UP = 32
_RANDOM_HANDICAP = 8  # a random cut needs only two cells, so counting every value pays later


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
    local, _, _, _, cells = scratch
    n_runs = n_entries = 0
    for index in range(first, len(trials)):
        trial = trials[index]
        if n_entries >= block_size and trial.contest != trials[index - 1].contest:
            break
        node, feature = nodes[trial.node], features[trial.feature]
        rows, out = samples[node.start : node.stop], entries[n_entries:]
        counted = rule.min_samples_leaf > 1 or (feature.many_levels and not rule.weights_repeat)
        # No cut parts the missing values, so they need no order and an entry a class will do.
        pools_missing = len(rows) > _SHORT and rule.tally != MEDIANS
        at_random = rule.random_cuts and not feature.categorical
        distinct = values[feature.first_value :]
        if feature.presorted >= 0:
            own_keys = keys[feature.presorted, node.start : node.stop]
            n_apart = _first_missing(own_keys, feature.missing_rank) if pools_missing else len(rows)
            written = _read_out(own_keys[:n_apart], rows, out)
            written += _pool(rule, node, feature.missing_rank, own_keys[n_apart:], rows, out[written:])
        elif _worth_counting(rule, node, (feature.missing_rank + 1) * (_RANDOM_HANDICAP if at_random else 1)):
            written = _count(
                rule, node, counted, ranks[trial.feature], True, 0, feature.missing_rank, rows, cells, out
            )
            if at_random:
                _cut_entries(trial, distinct, feature.missing_rank, out[:written])
        else:
            gathered, cut = local[: len(rows)], 0
            least, most = _gather(ranks[trial.feature], rows, gathered)
            gaps = most == feature.missing_rank
            if at_random:
                cut = _cut_ranks(trial, distinct, feature.missing_rank, least, most, gathered)
                least, most = 0, 1 + gaps
            if pools_missing and gaps and not at_random and not _worth_counting(rule, node, most - least + 1):
                written = _sort_present(rule, node, gathered, least, most, rows, scratch, out)
            else:
                written = _count_or_sort(rule, node, counted, gathered, least, most, rows, scratch, out)
            for position in range(written if at_random else 0):
                side = out[position].rank
                out[position].rank = feature.missing_rank if side == _MISSING_SIDE else cut + side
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
    local, keys, spare, buckets, _ = scratch
    places = local[len(local) // 2 :]
    n_present, n_missing = uint64(0), uint64(0)
    for position in range(len(ranks)):
        ranks[n_present] = rank = ranks[position]
        places[n_present] = spare[n_missing] = position
        n_present += uint64(rank != missing_rank)
        n_missing += uint64(rank == missing_rank)
    count = int64(n_present)
    n_pooled = _pool(rule, node, missing_rank, spare[:n_missing], rows, out[count:])
    _sort(ranks[:count], least, missing_rank, keys[:count], spare[:count], buckets)
    for position in range(count):
        keys[position] = keys[position] >> 32 << 32 | places[uint32(keys[position])]
    return _read_out(keys[:count], rows, out) + n_pooled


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
def _worth_counting(rule: Records, node: Records, n_ranks: int) -> Any:
    affordable = min(_CELLS_A_SAMPLE * (node.stop - node.start), MAX_CELLS)
    return rule.tally != MEDIANS and n_ranks * node.n_classes <= affordable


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
    _, keys, spare, buckets, cells = scratch
    if _worth_counting(rule, node, most - least + 1):
        return _count(rule, node, counted, ranks, False, least, most, rows, cells, out)
    _sort(ranks, least, most, keys[: len(rows)], spare[: len(rows)], buckets)
    return _read_out(keys[: len(rows)], rows, out)


@inlined
def _count(
    rule: Records,
    node: Records,
    counted: bool,
    ranks: Ints,
    by_row: bool,
    least: int,
    most: int,
    rows: Records,
    cells: Floats,
    out: Records,
) -> Any:
    """An entry for each rank and class that occurs. `ranks` go by row of the table, or by place in the node.

    `cells` has rows for weights, counts and target sums, and is all zero before and after.
    """
    weights, counts, totals = cells[0], cells[1], cells[2]
    by_class, n_classes = rule.tally >= TWO_CLASSES, int64(node.n_classes)
    n_cells = (most - least + 1) * n_classes
    # Neighbouring rows often share a cell. Separate copies spare each from waiting on the one before.
    copies = _COPIES if n_cells * _COPIES * 4 <= min(len(rows), MAX_CELLS) else 1
    layout = (least, n_classes, n_cells, copies - 1)
    if by_class and not counted:  # the commonest case gets a loop with nothing else in it
        _add_to_cells(ranks, by_row, rows, layout, cells, False, False)
    else:
        _add_to_cells(ranks, by_row, rows, layout, cells, counted, not by_class)
    for sums in range(0 if copies == 1 else 1 if by_class and not counted else 3):
        for copy in range(1, copies):
            for cell in range(n_cells):
                cells[sums, cell] += cells[sums, uint64(copy * n_cells + cell)]
                cells[sums, uint64(copy * n_cells + cell)] = 0.0

    # The cells in use are found first, as most of a node with many classes are empty.
    written = uint64(0)
    for cell in range(n_cells):
        out[written].rank = cell
        written += uint64(weights[cell] > 0)
    reciprocal = 1 / n_classes
    for position in range(written):
        entry = out[position]
        cell = entry.rank
        above_least = int64((cell + 0.5) * reciprocal)
        entry.rank, entry.weight = least + above_least, weights[cell]
        entry.count = int64(counts[cell]) if counted else 1
        entry.tallied = cell - above_least * n_classes if by_class else totals[cell] / weights[cell]
        weights[cell] = counts[cell] = totals[cell] = 0.0
    return int64(written)


@inlined
def _add_to_cells(
    ranks: Ints, by_row: bool, rows: Records, layout: Any, cells: Floats, counts: bool, totals: bool
) -> None:
    least, n_classes, n_cells, copy_mask = layout
    for position in range(len(rows)):
        sample = rows[position]
        rank = ranks[sample.row] if by_row else ranks[position]
        cell = uint64((rank - least) * n_classes + sample.slot + (position & copy_mask) * n_cells)
        cells[0, cell] += sample.weight
        if counts:
            cells[1, cell] += 1
        if totals:
            cells[2, cell] += sample.weight * sample.tallied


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
    bits, affordable = _bit_length(most - least), _bit_length(len(ranks)) + 1
    widest = min(affordable, ONE_PASS_BITS if bits <= min(affordable, ONE_PASS_BITS) else _DIGIT_BITS)
    passes = max((bits + widest - 1) // widest, 1)
    width = (bits + passes - 1) // passes
    mask, floor = (1 << width) - 1, least << 32
    source, target = (spare, keys) if passes % 2 else (keys, spare)
    for position in range(len(ranks)):
        source[position] = int64(ranks[position]) << 32 | position
    for digit in range(passes):
        shift, used = 32 + digit * width, buckets[: min(mask, (most - least) >> digit * width) + 1]
        used[:] = 0
        for position in range(len(source)):
            used[uint64((source[position] - floor) >> shift & mask)] += 1
        before = 0
        for bucket in range(len(used)):
            used[bucket], before = before, before + used[bucket]
        for position in range(len(source)):
            key = source[position]
            own = uint64((key - floor) >> shift & mask)
            place = used[own]
            target[place], used[own] = key, place + 1
        source, target = target, source


@inlined
def _bit_length(number: int) -> int:
    bits = 0
    while number >> bits:
        bits += 1
    return bits


@inlined
def _cut_entries(trial: Records, distinct: Floats, missing_rank: int, line: Records) -> None:
    """Draws a threshold among the entries' values, and leaves them one rank on either side of it."""
    last = len(line) - 1
    while line[last].rank == missing_rank:
        last -= 1
    threshold, cut = _draw_threshold(trial, distinct[line[0].rank], distinct[line[last].rank]), line[0].rank
    for position in range(last + 1):
        cut = line[position].rank if distinct[line[position].rank] <= threshold else cut
    for position in range(last + 1):
        line[position].rank = cut + (line[position].rank > cut)


@inlined
def _cut_ranks(trial: Records, distinct: Floats, missing_rank: int, least: int, most: int, ranks: Ints) -> Any:
    """Draws a threshold among the ranks' values, and turns each into its side. Returns the rank to cut after."""
    missing = uint32(missing_rank)
    if most == missing_rank:
        present = uint32(0)
        for position in range(len(ranks)):
            present = max(present, ranks[position] if ranks[position] != missing else uint32(0))
        most = int64(present)
    threshold = _draw_threshold(trial, distinct[uint64(least)], distinct[uint64(most)])
    cut, size = uint32(least), most - least
    if len(ranks) <= _FEW_TO_LOOK_UP < size:  # unlike the steps of a search, these wait for memory together
        for position in range(len(ranks)):
            cut = max(cut, uint32(ranks[position] * (distinct[ranks[position]] <= threshold)))
    else:
        while size > 1:
            half = size >> 1
            cut = uint32(cut + half * (distinct[uint64(cut + half)] <= threshold))
            size -= half
    for position in range(len(ranks)):
        ranks[position] = uint32(ranks[position] > cut) + uint32(ranks[position] == missing)
    return int64(cut)


@inlined
def _draw_threshold(trial: Records, low: float, high: float) -> Any:
    drawn = low * (1 - trial.luck) + high * trial.luck  # high - low could overflow
    trial.threshold = drawn if low <= drawn < high else low
    return trial.threshold
