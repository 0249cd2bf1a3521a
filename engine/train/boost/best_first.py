"""Which nodes to split next, and the bookkeeping of splitting them.

A tree is the one that splitting its best leaf, again and again, would give. But a step has a fixed
cost, so each also splits the leaves that are likely to get their turn. One that never does stays a leaf.
"""

import heapq
from typing import NamedTuple

import numpy as np

from engine.arrays import Ints, Records
from engine.kernel import allocating_kernel, inlined, int64, kernel
from engine.train.boost.records import LISTED
from engine.train.records import TIE

FEATURES_A_CONTEST = 128
_DISPLACED = 4  # how many turns a split's descendants are expected to take from the splits after it
N_NODES, N_FREE, N_SEEN, N_WAITING = range(4)


class Buds(NamedTuple):
    """The first nodes are the roots."""

    limits: Records
    nodes: Records
    buds: Records
    splits: Records  # each node's best
    free_slots: Ints
    waiting: Ints  # where leaves are not limited, the nodes that are yet to be split
    counters: Ints


@kernel
def open_roots(state: Buds, units: Records, histograms: Ints, offsets: Ints, trials: Records) -> int:
    """For roots whose histograms are in the first slots. Returns how many `trials` it lists."""
    n_trees, n_trials = len(units), 0
    state.counters[:] = 0
    state.counters[N_NODES] = n_trees
    for slot in range(len(histograms) - 1, n_trees - 1, -1):
        _free(state, slot)
    for tree in range(n_trees):
        residual = curvature = 0
        for cell in range(offsets[1]):
            residual += histograms[tree, 2 * cell]
            curvature += histograms[tree, 2 * cell + 1]
        _start_node(state, units, tree, tree, 0, residual, curvature)
        state.buds[tree].slot = tree
        n_trials = _list_trials(state.nodes, tree, len(offsets) - 1, trials, n_trials)
    return n_trials


@kernel
def note_splits(state: Buds, features: Records, sides: Ints, found: Records, levels: Records) -> None:
    for index in range(len(found)):
        split = found[index]
        node, kept, own_sides = state.nodes[split.node], state.splits[split.node], sides[split.node]
        gain = split.score - node.tallied**2 / (node.weight + state.limits[0].l2)
        state.buds[split.node].gain = gain if gain > TIE * (split.score + node.spread) else 0.0
        kept.node, kept.feature, kept.threshold = split.node, split.feature, split.threshold
        kept.last_rank, kept.next_rank, kept.missing_child = (
            split.last_rank,
            split.next_rank,
            split.missing_child,
        )
        missing_bin = features[split.feature].missing_rank
        if split.n_levels:
            own_sides[:missing_bin] = split.missing_child == 1  # where levels that are not listed go
            for level in range(split.first_level, split.first_level + split.n_levels):
                own_sides[levels[level].code] = LISTED | levels[level].child
        else:
            own_sides[: split.last_rank + 1] = 0
            own_sides[split.last_rank + 1 : missing_bin] = 1
        own_sides[missing_bin] = split.missing_child == 1


@allocating_kernel
def next_to_split(state: Buds, n_trees: int, wanted: Ints) -> int:
    """Gives each known split its turn in best-first order, and lists the nodes to split now."""
    limits, buds = state.limits[0], state.buds[: state.counters[N_NODES]]
    for node in range(len(buds)):
        buds[node].turn = -1
    n_wanted = 0
    for tree in range(n_trees):
        # Equal gains go to the node that best-first growth would have made first.
        waiting = [(-buds[tree].gain, int64(0), int64(tree))]
        turn, displaced = 0, 0
        while waiting and turn < limits.max_splits:
            loss, _, node = heapq.heappop(waiting)
            if loss == 0:
                break
            buds[node].turn = turn
            for child in range(2 * (buds[node].first_child > 0)):
                index = int64(buds[node].first_child + child)
                heapq.heappush(waiting, (-buds[index].gain, int64(2 * turn + child), index))
            if not buds[node].first_child and turn + displaced < limits.max_splits:
                wanted[n_wanted] = node
                n_wanted += 1
                displaced += _DISPLACED
            turn += 1
    for node in range(len(buds)):
        if buds[node].turn < 0 <= buds[node].slot:  # what becomes known can only put a turn off
            _free(state, buds[node].slot)
            buds[node].slot = -1
    return n_wanted


@kernel
def newest_to_split(state: Buds, n_trees: int, wanted: Ints) -> int:
    """With no limit on leaves every split gets its turn. Deep ones go first, so few histograms are held."""
    counters = state.counters
    for node in range(counters[N_SEEN], counters[N_NODES]):
        bud = state.buds[node]
        bud.turn = 0 if bud.gain else -1
        if bud.gain:
            state.waiting[counters[N_WAITING]] = node
            counters[N_WAITING] += 1
        elif bud.slot >= 0:
            _free(state, bud.slot)
    n_wanted = min(counters[N_WAITING], state.limits[0].most_at_once)
    counters[N_SEEN], counters[N_WAITING] = counters[N_NODES], counters[N_WAITING] - n_wanted
    for position in range(n_wanted):
        wanted[position] = state.waiting[counters[N_WAITING] + position]
    return int(n_wanted)


@kernel
def sprout(
    state: Buds,
    units: Records,
    histograms: Ints,
    offsets: Ints,
    sides: Ints,
    wanted: Ints,
    jobs: Records,
    trials: Records,
) -> int:
    """Gives each wanted node children, and a job to move its rows. Returns how many `trials` it lists."""
    nodes, buds, counters = state.nodes, state.buds, state.counters
    n_trials = 0
    for index, parent in enumerate(wanted):
        bud, split, job, tree = buds[parent], state.splits[parent], jobs[index], nodes[parent].tree
        pairs = histograms[bud.slot, 2 * offsets[split.feature] : 2 * offsets[split.feature + 1]]
        residual = curvature = 0
        for cell in range(len(pairs) // 2):
            residual += pairs[2 * cell] * (sides[parent, cell] & 1)
            curvature += pairs[2 * cell + 1] * (sides[parent, cell] & 1)
        first = bud.first_child = counters[N_NODES]
        counters[N_NODES] += 2
        _start_node(
            state, units, first, tree, bud.depth + 1, bud.residual - residual, bud.curvature - curvature
        )
        _start_node(state, units, first + 1, tree, bud.depth + 1, residual, curvature)
        if bud.turn + 1 == state.limits[0].max_splits:
            nodes[first].open = nodes[first + 1].open = False

        second_is_smaller = nodes[first + 1].stop < nodes[first].stop
        smaller, larger = first + second_is_smaller, first + (not second_is_smaller)
        job.node, job.tree, job.feature, job.first_child = parent, tree, split.feature, first
        job.counted, job.slot, job.rest_slot = smaller, -1, bud.slot
        if nodes[smaller].open or nodes[larger].open:
            counters[N_FREE] -= 1
            job.slot = state.free_slots[counters[N_FREE]]
        buds[smaller].slot, buds[larger].slot, bud.slot = job.slot, bud.slot, -1
        for child in range(first, first + 2):
            n_trials = _list_trials(nodes, child, len(offsets) - 1, trials, n_trials)
    return n_trials


@inlined
def _start_node(
    state: Buds, units: Records, index: int, tree: int, depth: int, residual: int, curvature: int
) -> None:
    limits, node, bud, unit = state.limits[0], state.nodes[index], state.buds[index], units[tree]
    bud.residual, bud.curvature, bud.depth, bud.gain, bud.first_child = residual, curvature, depth, 0.0, 0
    node.tree, node.start, node.stop = tree, 0, curvature & (1 << limits.count_bits) - 1
    node.tallied, node.weight = residual * unit.residual, (curvature >> limits.count_bits) * unit.curvature
    node.value, node.spread = node.tallied / (node.weight + limits.l2), node.weight * unit.dispersion
    node.open = (
        (depth < limits.max_depth)
        & (node.stop >= 2 * limits.min_samples_leaf)
        & (node.weight >= 2 * limits.min_curvature)
    )


@inlined
def _list_trials(nodes: Records, node: int, n_features: int, trials: Records, first: int) -> int:
    n_tried = n_features * nodes[node].open
    for feature in range(n_tried):
        trial = trials[first + feature]
        trial.node, trial.feature, trial.threshold = node, feature, np.nan
        trial.contest = first + feature - feature % FEATURES_A_CONTEST
    return int(first + n_tried)


@inlined
def _free(state: Buds, slot: int) -> None:
    state.free_slots[state.counters[N_FREE]] = slot
    state.counters[N_FREE] += 1
