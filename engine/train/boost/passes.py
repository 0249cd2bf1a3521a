"""The passes over a node's rows, and the board on which threads share them.

A step lasts tens of microseconds, less than it takes to wake a thread. So helpers wait inside
`assist`, watching the board. Each job is a ticket in every shard's lane; a thread takes its own
lane's first, and then any other's. The caller of `run` takes tickets too, so it never waits for a
helper that has not come.
"""

import numpy as np

from engine.arrays import Ints, Records
from engine.intrinsics import add_pair, atomic_add, atomic_claim, atomic_read, give_way, prefetch
from engine.kernel import inlined, int64, kernel, uint64
from engine.train.boost.records import MERGE, PLANT, SETTLE, SPLIT_ROWS, Rows

_LINE = 16  # counters that different threads write lie in cache lines apart
_ISSUED, _KIND, _FIRST_JOB, _FIRST_TICKET, DISMISSED, COUNT_BITS, _LEFT = range(7)
_DONE, _LANES = _LINE, 2 * _LINE
_PATIENCE = 8_000  # looks at the board: a millisecond or two
_AHEAD = 12  # rows


def new_board(n_shards: int, count_bits: int) -> Ints:
    board = np.zeros(_LANES + _LINE * n_shards, np.int64)
    board[COUNT_BITS] = count_bits
    return board


@kernel
def run(rows: Rows, kind: int, n_jobs: int) -> int:
    """Does the first `n_jobs` of `rows.jobs` to the end. Returns how many helpers have ever left."""
    board, n_shards = rows.board, len(rows.shard_edges) - 1
    at_once = n_jobs if kind == SETTLE else len(rows.shard_histograms)
    for first in range(0, n_jobs, at_once):
        for stage in range(1 if kind == SETTLE else 2):
            board[_KIND] = MERGE if stage else kind
            board[_FIRST_JOB], board[_FIRST_TICKET] = first, board[_ISSUED]
            atomic_add(board, _ISSUED, min(at_once, n_jobs - first))
            assist(rows, int64(0))
            while atomic_read(board, _DONE) < board[_ISSUED] * n_shards:
                give_way()
    return int(atomic_read(board, _LEFT))


@kernel
def assist(rows: Rows, own_lane: int) -> None:
    """Takes tickets. Lane 0 returns when none is left, and the others once none has come for a while."""
    board, n_shards = rows.board, len(rows.shard_edges) - 1
    seen, waited = -1, 0
    while waited < _PATIENCE:
        issued = atomic_read(board, _ISSUED)
        if issued != seen:
            for turn in range(n_shards):
                _empty_lane(rows, (own_lane + turn) % n_shards, issued)
            seen, waited = issued, 0
        if not own_lane:
            return
        waited += _PATIENCE if atomic_read(board, DISMISSED) else 1
        give_way()
    atomic_add(board, _LEFT, 1)


@inlined
def _empty_lane(rows: Rows, shard: int, issued: int) -> None:
    board, lane = rows.board, _LANES + _LINE * shard
    for ticket in range(atomic_read(board, lane), issued):
        if atomic_claim(board, lane, ticket):  # until it is done, the board says what it is for
            _do(rows, board[_KIND], board[_FIRST_JOB], ticket - board[_FIRST_TICKET], shard)
            atomic_add(board, _DONE, 1)


@inlined
def _do(rows: Rows, kind: int, first_job: int, place: int, shard: int) -> None:
    job = rows.jobs[first_job + place]
    if kind == SETTLE:
        _settle(rows, job, shard, rows.leaf_sums[first_job + place, shard])
    elif kind == PLANT:
        _plant(rows, job, shard)
    elif kind == SPLIT_ROWS:
        _split(rows, job, shard)
    if kind == SETTLE or job.slot < 0:
        return
    if kind == MERGE:
        _merge(rows, job, shard, rows.shard_histograms[place])
    else:
        _count(
            rows, job, shard, rows.shard_histograms[place, shard - 1] if shard else rows.histograms[job.slot]
        )


@inlined
def _plant(rows: Rows, job: Records, shard: int) -> None:
    """Puts every row in the root, and its residual and curvature in fixed point."""
    start, stop = rows.shard_edges[shard], rows.shard_edges[shard + 1]
    rows.spans[job.node, shard, 0], rows.spans[job.node, shard, 1] = start, stop
    units, weights, count_bits = rows.units[job.tree], rows.weights, rows.board[COUNT_BITS]
    per_residual, per_curvature = 1 / units.residual, 1 / units.curvature
    residuals, curvatures = rows.residuals[job.tree], rows.curvatures[job.tree]
    order, pairs, two = rows.order[job.tree], rows.pairs[job.tree], uint64(2)
    for row in range(uint64(start), uint64(stop)):
        weight = weights[row] if len(weights) else 1.0
        order[row] = row
        pairs[two * row] = int64(weight * residuals[row] * per_residual)
        curvature = max(int64(weight * curvatures[row] * per_curvature + 0.5), 1)
        pairs[two * row + uint64(1)] = curvature << count_bits | 1


@inlined
def _split(rows: Rows, job: Records, shard: int) -> None:
    start, stop = rows.spans[job.node, shard, 0], rows.spans[job.node, shard, 1]
    own, spare = rows.order[job.tree, start:stop], rows.spare[job.tree, start:stop]
    column, sides = rows.columns[job.feature], rows.sides[job.node]
    n_second = uint64(0)
    for position in range(uint64(len(own))):
        # Written to both sides and kept by one: there is no branch to guess.
        own[position - n_second] = spare[n_second] = row = own[position]
        n_second += uint64(sides[column[row]] & 1)
    middle = stop - int64(n_second)
    second = rows.order[job.tree, middle:stop]
    for position in range(len(second)):
        second[position] = spare[position]
    children = rows.spans[job.first_child : job.first_child + 2, shard]
    children[0, 0], children[0, 1], children[1, 0], children[1, 1] = start, middle, middle, stop


@inlined
def _count(rows: Rows, job: Records, shard: int, histogram: Ints) -> None:
    span = rows.spans[job.counted, shard]
    own, pairs = rows.order[job.tree, span[0] : span[1]], rows.pairs[job.tree]
    one, two, last = uint64(1), uint64(2), uint64(len(own) - 1)
    for group in range(len(rows.group_edges) - 1):
        first, stop = rows.group_edges[group], rows.group_edges[group + 1]
        block, offsets = rows.grouped[first * rows.columns.shape[1] :], rows.offsets[first:stop]
        histogram[2 * rows.offsets[first] : 2 * rows.offsets[stop]] = 0
        width = uint64(stop - first)
        for position in range(uint64(len(own))):
            soon, row = uint64(own[min(position + uint64(_AHEAD), last)]), uint64(own[position])
            prefetch(block, soon * width)
            prefetch(pairs, two * soon)
            residual, curvature = pairs[two * row], pairs[two * row + one]
            for feature in range(width):
                cell = uint64(offsets[feature]) + uint64(block[row * width + feature])
                add_pair(histogram, two * cell, residual, curvature)


@inlined
def _merge(rows: Rows, job: Records, part: int, of_other_shards: Ints) -> None:
    """Adds up one part of the shards' histograms, and takes it from the parent's to leave the sibling's."""
    size, n_parts = rows.histograms.shape[1], len(of_other_shards) + 1
    start, stop = size * part // n_parts, size * (part + 1) // n_parts
    total = rows.histograms[job.slot, start:stop]
    for shard in range(len(of_other_shards)):
        other = of_other_shards[shard, start:stop]
        for position in range(len(total)):
            total[position] += other[position]
    if job.rest_slot >= 0:
        rest = rows.histograms[job.rest_slot, start:stop]
        for position in range(len(total)):
            rest[position] -= total[position]


@inlined
def _settle(rows: Rows, job: Records, shard: int, sums: Ints) -> None:
    """Adds a leaf's value to its rows' scores."""
    scores, residuals, weights = rows.scores[job.tree], rows.residuals[job.tree], rows.weights
    units, value = rows.units[job.tree], job.value
    per_square, per_weight = 1 / units.square, 1 / units.weight
    squares = total_weight = 0
    span = rows.spans[job.node, shard]
    for row in rows.order[job.tree, span[0] : span[1]]:
        weight = weights[row] if len(weights) else 1.0
        scores[row] += value
        squares += int64(weight * residuals[row] ** 2 * per_square)
        total_weight += int64(weight * per_weight)
    sums[0], sums[1] = squares, total_weight
