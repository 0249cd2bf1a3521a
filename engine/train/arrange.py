"""The orders in which to try missing values and categories, so that one tally serves every split.

A number with gaps is tried with its missing values last, and again with them first. A category's
levels, missing among them, are put in orders whose beginnings are the subsets worth trying.
"""

from typing import Any

import numpy as np

from engine.arrays import Records
from engine.intrinsics import copy_record
from engine.kernel import inlined, int64, kernel, uint64
from engine.params import MANY_LEVELS
from engine.train.records import MEDIANS, TWO_CLASSES, copy_records

FEW_LEVELS = 8  # up to here, every subset is tried wherever ordering by mean might miss the best
CLASSES_TO_ORDER_BY = 8
SMOOTHING = 2.0  # observations at the node's mean, added to each of many levels
MIN_SUPPORT = 2.0  # observations without which one of many levels goes with the missing values
_LEVELS_SORTED_BY_COUNTING = 512  # comparing every pair is vectorised, and has no branch to guess
_SPARSE_SUPPORT = 10.0
_MEDIAN_ROWS = 1000  # medians are tallied row by row, so every subset is affordable only in small nodes

# A level's entries, and its place in an order.
GROUP = np.dtype(
    [("start", "u4"), ("stop", "u4"), ("count", "i8"), ("weight", "f8"), ("key", "f8")], align=True
)


def _orders_through_every_subset(n_levels: int) -> list[list[int]]:
    """The fewest orders whose beginnings include every subset that lacks the last level.

    Each chain is a subset and the levels then added one by one (a symmetric chain decomposition).
    """
    chains: list[tuple[list[int], list[int]]] = [([], [])]
    for level in range(n_levels - 1):
        longer = [(base, [*added, level]) for base, added in chains]
        chains = longer + [([*base, level], added[:-1]) for base, added in chains if added]
    return [list(dict.fromkeys([*base, *added, *range(FEW_LEVELS)])) for base, added in chains]


_BY_COUNT = [_orders_through_every_subset(n_levels) for n_levels in range(FEW_LEVELS + 1)]
_ORDERS = np.array([order for orders in _BY_COUNT for order in orders])
_FIRST_ORDER = np.cumsum([0, *map(len, _BY_COUNT)])


@kernel
def arrange(
    rules: Records,
    features: Records,
    nodes: Records,
    samples: Records,
    trials: Records,
    lines: Records,
    scratch: Any,
    entries: Records,
    runs: Records,
) -> int:
    """Turns each of `lines` into one run or more. Returns how many, or -1 if the arrays are too short."""
    rule = rules[0]
    groups, order, keys, class_weights = scratch
    n_runs, end = 0, int64(lines[-1].stop)
    for index in range(len(lines)):
        line = lines[index]
        trial = trials[line.trial]
        node, feature = nodes[trial.node], features[trial.feature]
        rows = samples[node.start : node.stop]
        start, stop = int64(line.start), int64(line.stop)
        if n_runs + len(_ORDERS) > len(runs) or end + 2 * (stop - start) > len(entries):
            return -1

        if not feature.categorical:
            _set(runs[n_runs], line, start, stop, 0.0)
            n_runs += 1
            if entries[stop - 1].rank == feature.missing_rank:
                gap = stop - 1
                while entries[gap - 1].rank == feature.missing_rank:
                    gap -= 1
                _set(runs[n_runs], line, end, end + stop - start, 0.0)
                n_runs += 1
                end = _copy(entries, start, gap, _copy(entries, gap, stop, end))
            continue

        stop = _merge_alike(entries, start, stop)
        levels = groups[: _group(entries, start, stop, groups)]
        n_present = len(levels) - (entries[stop - 1].rank == feature.missing_rank)
        observed = node.weight if rule.weights_repeat else len(rows)
        many = n_present > MANY_LEVELS and not rule.random_cuts
        sparse = feature.many_levels and observed < _SPARSE_SUPPORT * len(levels)
        if (
            many
            and not rule.multiway
            and _pool_rare(entries, levels, feature.missing_rank, rule.weights_repeat, end)
        ):
            start, stop = end, end + stop - start
            end = stop
            levels = groups[: _group(entries, start, stop, groups)]
        handicap = (
            _chance_gain(rule, node, rows, len(levels)) if many or (sparse and not rule.random_cuts) else 0.0
        )
        if len(levels) == 2 or rule.multiway:
            _set(runs[n_runs], line, start, stop, handicap)
            n_runs += 1
            continue

        exhaustive = len(levels) <= FEW_LEVELS and rule.every_subset and _order_may_miss(rule, node, levels)
        by_class = node.n_classes > 2 and not exhaustive and not rule.random_cuts
        n_orders = min(node.n_classes, CLASSES_TO_ORDER_BY) if by_class else 1
        if exhaustive:
            n_orders = _FIRST_ORDER[len(levels) + 1] - _FIRST_ORDER[len(levels)]
        if end + n_orders * (stop - start) > len(entries):
            return -1
        if by_class:
            class_weights[: node.n_classes] = 0
            for position in range(start, stop):
                class_weights[int(entries[position].tallied)] += entries[position].weight

        n_first = int(trial.luck * (len(levels) - 1)) + 1 if rule.random_cuts else 0
        for variant in range(n_orders):
            if exhaustive:
                for place in range(len(levels)):
                    order[place] = _ORDERS[_FIRST_ORDER[len(levels)] + variant, place]
            elif rule.random_cuts:
                _choose_at_random(order[: len(levels)], n_first, trial.luck)
            else:
                slot = _take_heaviest(class_weights[: node.n_classes]) if by_class else -1
                smoothing = SMOOTHING * node.weight / observed * many
                _key_by_mean(entries, levels, slot, rows if rule.tally == MEDIANS else rows[:0], smoothing)
                _sort_by_key(levels, keys[: len(levels)], order)
            run = runs[n_runs]
            n_runs += 1
            _set(run, line, end, end + stop - start, handicap)
            for place in range(len(levels)):
                end = _copy(entries, levels[order[place]].start, levels[order[place]].stop, end)
                if place + 1 == n_first:
                    run.only_cut = end - 1 - run.start
    return n_runs


@inlined
def _set(run: Records, line: Records, start: int, stop: int, handicap: float) -> None:
    run.trial, run.start, run.stop, run.only_cut, run.handicap = line.trial, start, stop, -1, handicap


@inlined
def _copy(entries: Records, start: int, stop: int, end: int) -> int:
    source = entries[start:stop]
    copy_records(source, entries[end:])
    return end + len(source)


@inlined
def _merge_alike(entries: Records, start: int, stop: int) -> int:
    """Makes one entry of neighbours with the same level and target. Returns the new end."""
    last = start
    for position in range(start + 1, stop):
        entry, kept = entries[position], entries[last]
        if entry.rank == kept.rank and entry.tallied == kept.tallied:
            kept.count += entry.count
            kept.weight += entry.weight
        else:
            last += 1
            copy_record(entry, entries[last])
    return last + 1


@inlined
def _group(entries: Records, start: int, stop: int, groups: Records) -> int:
    n_groups = 0
    for position in range(start, stop):
        entry = entries[position]
        if position == start or entry.rank != entries[position - 1].rank:
            groups[n_groups].start, groups[n_groups].count, groups[n_groups].weight = position, 0, 0.0
            n_groups += 1
        group = groups[n_groups - 1]
        group.stop = position + 1
        group.count += entry.count
        group.weight += entry.weight
    return n_groups


@inlined
def _pool_rare(entries: Records, levels: Records, missing_rank: int, by_weight: bool, end: int) -> bool:
    """Copies the entries to `end`, with levels short of support last and as missing. False if all are."""
    pool = first = end
    for rare in (False, True):
        pool = end
        for index in range(len(levels)):
            level = levels[index]
            unsupported = (level.weight if by_weight else level.count) < MIN_SUPPORT
            if rare == (unsupported or entries[level.start].rank == missing_rank):
                end = _copy(entries, level.start, level.stop, end)
    for position in range(pool, end):
        entries[position].rank = missing_rank
    return pool > first


@inlined
def _chance_gain(rule: Records, node: Records, rows: Records, n_levels: int) -> Any:
    """What fitting that many levels to noise gains: a chi-squared mean, plus two standard deviations."""
    freedom = (n_levels - 1) * (max(node.n_classes - 1, 1) if rule.multiway else 1)
    # In theory entropy gains half a nat for each; a branch of a row or two gains up to log 2.
    each = (0.75 if rule.multiway else 0.5) if rule.by_entropy else node.spread / node.weight
    unit = 1.0
    if not rule.weights_repeat:  # noise in a heavy row counts for more, by the square of its weight
        unit = 0.0
        for position in range(len(rows)):
            unit += rows[position].weight ** 2 / node.weight
    return unit * each * (freedom + 2 * np.sqrt(2 * freedom))


@inlined
def _order_may_miss(rule: Records, node: Records, levels: Records) -> bool:
    """Ordering by mean finds the best subset for two classes and for means, unless a limit forbids it."""
    if rule.tally == MEDIANS:
        return bool(node.stop - node.start <= _MEDIAN_ROWS)
    limited = False
    for index in range(len(levels)):
        limited |= levels[index].count < rule.min_samples_leaf or levels[index].weight < rule.min_weight_leaf
    return limited or (rule.tally > TWO_CLASSES and node.n_classes > 2)


@inlined
def _take_heaviest(class_weights: Any) -> int:
    heaviest = 0
    for slot in range(len(class_weights)):
        if class_weights[slot] > class_weights[heaviest]:
            heaviest = slot
    class_weights[heaviest] = -1
    return heaviest


@inlined
def _key_by_mean(entries: Records, levels: Records, slot: int, by_place: Records, smoothing: float) -> None:
    """Keys each level by its mean target or, given a class's slot, by that class's share.

    Medians are tallied by place, so their targets are looked up in `by_place`.
    """
    total = weight = 0.0
    for index in range(len(levels)):
        level = levels[index]
        level.key = 0.0
        for position in range(level.start, level.stop):
            entry = entries[position]
            target = (
                by_place[int(entry.tallied)].target - by_place[0].target if len(by_place) else entry.tallied
            )
            level.key += entry.weight * (target if slot < 0 else target == slot)
        total += level.key
        weight += level.weight
    for index in range(len(levels)):
        level = levels[index]
        level.key = (level.key + smoothing * total / weight) / (level.weight + smoothing)


@inlined
def _choose_at_random(order: Any, n_first: int, fraction: float) -> None:
    """Starts `order` with that many of the levels, any set being as likely as any other.

    It goes by their places, not their codes, which depend on the levels of other rows.
    """
    state, taken = uint64(fraction * 2**53), 0
    for index in range(len(order)):
        state = state * uint64(6364136223846793005) + uint64(1442695040888963407)
        chosen = int64((state >> uint64(32)) * uint64(len(order) - index) >> uint64(32)) < n_first - taken
        order[taken if chosen else n_first + index - taken] = index
        taken += chosen


@inlined
def _sort_by_key(levels: Records, keys: Any, order: Any) -> None:
    """Equal keys keep the order of their codes. A kernel cannot allocate, and so cannot call a sort."""
    for index in range(len(levels)):
        bits = np.float64(levels[index].key + 0.0).view(np.int64)
        keys[index], order[index] = bits ^ (bits >> 63 & 2**63 - 1), index  # in the order of the floats
    if len(levels) <= _LEVELS_SORTED_BY_COUNTING:
        for index in range(len(keys)):
            key, place = keys[index], 0
            for other in range(len(keys)):
                place += keys[other] < key + (other < index)
            order[place] = index
        return
    gap = len(levels)
    while gap > 1:  # Shell's sort
        gap = max(gap * 5 // 11, 1)
        for index in range(gap, len(levels)):
            moving, place = order[index], index
            while place >= gap and (keys[order[place - gap]], order[place - gap]) > (keys[moving], moving):
                order[place] = order[place - gap]
                place -= gap
            order[place] = moving
