"""Reads histograms out as the entries that the split engine tallies.

A bin's weight is its curvature and its target the Newton step, so that the squared-error score of a
cut is the drop in loss that a second-order expansion foresees.
"""

from engine.arrays import Ints, Records
from engine.kernel import kernel, uint64


@kernel
def line_up_bins(
    limits: Records,
    units: Records,
    nodes: Records,
    buds: Records,
    histograms: Ints,
    offsets: Ints,
    trials: Records,
    first: int,
    block_size: int,
    entries: Records,
    runs: Records,
) -> tuple[int, int]:
    """As `engine.train.line_up`, but a constant feature gets no run. Returns the runs and the next trial."""
    count_bits = limits[0].count_bits
    count_mask, one = (1 << count_bits) - 1, uint64(1)
    n_runs, end = 0, uint64(0)
    for index in range(first, len(trials)):
        trial = trials[index]
        if end >= uint64(block_size) and trial.contest != trials[index - 1].contest:
            return n_runs, index
        unit = units[nodes[trial.node].tree]
        residual_unit, curvature_unit = unit.residual, unit.curvature
        pairs = histograms[buds[trial.node].slot, 2 * offsets[trial.feature] : 2 * offsets[trial.feature + 1]]
        start = end
        for rank in range(uint64(len(pairs) // 2)):
            entry, packed = entries[end], pairs[rank + rank + one]
            weight = (packed >> count_bits) * curvature_unit
            entry.rank, entry.count = rank, packed & count_mask
            entry.weight, entry.tallied = weight, pairs[rank + rank] * residual_unit / weight
            end += uint64(packed != 0)
        if end - start > one:
            run = runs[n_runs]
            run.trial, run.start, run.stop, run.only_cut, run.handicap = index, start, end, -1, 0.0
            n_runs += 1
        else:
            end = start
    return n_runs, len(trials)
