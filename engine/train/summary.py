"""Totals each new node's samples, readies them for the tally, and says whether the node may split."""

from typing import Any

import numpy as np

from engine.arrays import Floats, Ints, Records
from engine.kernel import inlined, int64, kernel, uint64
from engine.train.records import MEDIANS, POISSON, TIE, TWO_CLASSES

Totals = tuple[int, int, int]  # the class counts written, the open nodes, and the samples in those


@kernel
def plant(
    nodes: Records,
    tree: int,
    seed: Any,
    samples: Records,
    start: int,
    rows: Ints,
    weights: Floats,
    target: Floats,
    by_class: bool,
) -> None:
    """Makes a tree's root, and its samples from `start`. Empty `weights` are all 1."""
    root = nodes[tree]
    root.start, root.stop, root.tree, root.seed = start, start + len(rows), tree, seed
    for position, row in enumerate(rows):
        sample = samples[start + position]
        sample.row, sample.target = row, target[row]
        sample.slot, sample.tallied = (int64(target[row]), target[row]) if by_class else (0, 0.0)
        sample.weight = weights[position] if len(weights) else 1.0


@kernel
def summarise(rules: Records, nodes: Records, depth: int, samples: Records, counts: Records) -> Totals:
    rule = rules[0]
    n_counts = n_open = open_samples = 0
    for index in range(len(nodes)):
        node = nodes[index]
        rows = samples[node.start : node.stop]
        node.n_classes, node.impurity = 1, 0.0
        if rule.tally >= TWO_CLASSES:
            mixed = _count_classes(node, rows, counts[n_counts:])
            n_counts += node.n_classes
        elif rule.tally == MEDIANS:
            mixed = _find_median(node, rows)
        else:
            mixed = _find_mean(node, rows, rule.tally == POISSON)
        node.open = (
            mixed
            & (depth < rule.max_depth)
            & (len(rows) >= rule.min_samples_split)
            & (len(rows) >= 2 * int64(rule.min_samples_leaf))
            & (node.weight >= 2 * rule.min_weight_leaf)
        )
        n_open += node.open
        open_samples += node.open * len(rows)
    return n_counts, n_open, open_samples


@inlined
def _count_classes(node: Records, rows: Records, counts: Records) -> bool:
    start, slot, size = uint64(0), uint64(0), uint64(len(rows))
    weight = spread = code = class_weight = 0.0
    while start < size:
        old_slot, code, stop, class_weight = rows[start].slot, rows[start].target, start, 0.0
        while stop < size and rows[stop].slot == old_slot:
            class_weight += rows[stop].weight
            stop += uint64(1)
        if old_slot != slot and (stop < size or slot):  # a node of one class is never tallied
            for position in range(start, stop):
                rows[position].slot, rows[position].tallied = slot, int64(slot)
        counts[slot].code, counts[slot].weight = code, class_weight
        spread += class_weight * weight
        weight += class_weight
        start, slot = stop, slot + uint64(1)
    node.n_classes, node.weight, node.spread = slot, weight, spread / weight
    node.tallied = class_weight * code  # of two classes, the second's weight
    node.value = node.tallied / weight
    return bool(slot > 1)


@inlined
def _find_mean(node: Records, rows: Records, poisson: bool) -> bool:
    # Measured from one of the targets, the sums are free of any offset, and a constant stays exact.
    origin = rows[0].target
    for position in range(len(rows) if poisson else 0):  # from the least, a mean near 0 cannot cancel
        origin = min(origin, rows[position].target)
    weight = total = reach = 0.0
    for position in range(len(rows)):
        sample = rows[position]
        weight += sample.weight
        total += sample.weight * (sample.target - origin)
        reach = max(reach, abs(sample.target - origin))
    offset = total / weight
    node.weight, node.value = weight, origin + offset
    if reach == 0 or (poisson and node.value == 0):
        return False

    spread = tallied = 0.0
    if poisson:
        for position in range(len(rows)):
            sample = rows[position]
            sample.tallied = excess = (
                max(((sample.target - origin) - offset) / node.value, -1.0) if sample.target else -1.0
            )
            tallied += sample.weight * excess
            spread += sample.weight * ((1 + excess) * np.log1p(excess) - excess if excess > -1 else 1.0)
        node.impurity = max(spread, 0.0) / weight * node.value
    else:
        shrink = 1 / max(reach, 1e-300)  # so that tiny targets do not vanish when squared
        for position in range(len(rows)):
            sample = rows[position]
            sample.tallied = ((sample.target - origin) - offset) * shrink
            tallied += sample.weight * sample.tallied
            spread += sample.weight * sample.tallied**2
        node.impurity = spread / weight / shrink / shrink
    node.tallied, node.spread = tallied, max(spread, 0.0)
    return True


@inlined
def _find_median(node: Records, rows: Records) -> bool:
    weight = 0.0
    for place in range(len(rows)):
        rows[place].tallied = place
        weight += rows[place].weight
    middle, reached = 0, rows[0].weight
    while reached < weight / 2 * (1 - TIE):
        middle += 1
        reached += rows[middle].weight
    median = rows[middle].target
    if reached <= weight / 2 * (1 + TIE):
        median = (median + rows[middle + 1].target) / 2
    spread = 0.0
    for place in range(len(rows)):
        spread += rows[place].weight * abs(rows[place].target - median)
    node.weight, node.value, node.spread, node.impurity = weight, median, spread, spread / weight
    return bool(rows[0].target != rows[-1].target)
