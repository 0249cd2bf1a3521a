"""The tally for absolute error: each side's median, and its distance from it, at every cut.

A node's samples are in order of target, and an entry is tallied as its place among them. A side
starts as all of them, in a linked list. Taking one out moves the median by a step or so.
"""

from engine.arrays import Floats, Ints, Records
from engine.kernel import inlined, int64, kernel
from engine.train.records import TIE
from engine.train.tally import FIRST_MEDIAN, FIRST_STAT, FIRST_WEIGHT


@kernel
def tally_medians(
    nodes: Records,
    samples: Records,
    trials: Records,
    entries: Records,
    runs: Records,
    cut_after: Ints,
    links: Ints,
    cuts: Floats,
) -> None:
    for index in range(len(runs)):
        run = runs[index]
        node = nodes[trials[run.trial].node]
        rows, line = samples[node.start : node.stop], entries[run.start : run.stop]
        for side in range(2 if run.n_cuts else 0):
            _shrink_side(side, run, line, rows, node.value, cut_after, links, cuts)


@inlined
def _shrink_side(
    side: int,
    run: Records,
    line: Records,
    rows: Records,
    centre: float,
    cut_after: Ints,
    links: Ints,
    cuts: Floats,
) -> None:
    """The first side loses entries from the end of the line, and the second from its start."""
    lower, upper = links[0], links[1]
    whole = below = (0.0, 0.0)  # the weight and the centred sum: of the side, and of its part below `median`
    for place in range(len(rows)):
        lower[place], upper[place] = place - 1, place + 1
        whole = _added(whole, rows[place], centre, 1)
    median = 0
    position, step = (0, 1) if side else (len(line) - 1, -1)
    for passed in range(int64(run.n_cuts)):
        cut = int64(run.first_cut) + (passed if side else run.n_cuts - 1 - passed)
        while (position <= cut_after[cut]) == bool(side):
            place = int(line[position].tallied)
            position += step
            whole = _added(whole, rows[place], centre, -1)
            if lower[place] >= 0:
                upper[lower[place]] = upper[place]
            if upper[place] < len(rows):
                lower[upper[place]] = lower[place]
            if place < median:
                below = _added(below, rows[place], centre, -1)
            elif place == median and upper[place] < len(rows):
                median = upper[place]
            elif place == median:
                median = lower[place]
                below = _added(below, rows[median], centre, -1)

        half = whole[0] / 2
        while lower[median] >= 0 and below[0] >= half * (1 - TIE):
            median = lower[median]
            below = _added(below, rows[median], centre, -1)
        while upper[median] < len(rows) and below[0] + rows[median].weight < half * (1 - TIE):
            below = _added(below, rows[median], centre, 1)
            median = upper[median]
        value = rows[median].target
        between = upper[median] < len(rows) and below[0] + rows[median].weight <= half * (1 + TIE)
        cuts[FIRST_WEIGHT + side, cut] = whole[0]
        cuts[FIRST_STAT + side, cut] = whole[1] - 2 * below[1] + (value - centre) * (2 * below[0] - whole[0])
        cuts[FIRST_MEDIAN + side, cut] = (value + rows[upper[median]].target) / 2 if between else value


@inlined
def _added(sums: tuple[float, float], sample: Records, centre: float, sign: int) -> tuple[float, float]:
    weight = sign * sample.weight
    return sums[0] + weight, sums[1] + weight * (sample.target - centre)
