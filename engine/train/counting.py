"""Lines a node's samples up by counting them into a cell for each rank and class."""

from typing import Any

from engine.arrays import Floats, Ints, Records
from engine.intrinsics import prefetch
from engine.kernel import inlined, int64, uint64
from engine.train.records import MEDIANS, TWO_CLASSES

MAX_CELLS = 2**14
_CELLS_A_SAMPLE = 2
_COPIES = 4


@inlined
def worth_counting(rule: Records, node: Records, n_ranks: int) -> Any:
    affordable = min(_CELLS_A_SAMPLE * (node.stop - node.start), MAX_CELLS)
    return rule.tally != MEDIANS and n_ranks * node.n_classes <= affordable


@inlined
def count(
    rule: Records,
    node: Records,
    counted: bool,
    ranks: Ints,
    upcoming: Ints,
    by_row: bool,
    least: int,
    most: int,
    rows: Records,
    cells: Floats,
    out: Records,
) -> Any:
    """An entry for each rank and class that occurs. `ranks` go by row of the table, or by place in the node.

    By row, the `upcoming` ranks are called into the cache meanwhile. `cells` has rows for weights, counts and
    target sums, and is all zero before and after.
    """
    weights, counts, totals = cells[0], cells[1], cells[2]
    by_class, n_classes = rule.tally >= TWO_CLASSES, int64(node.n_classes)
    n_cells = (most - least + 1) * n_classes
    # Neighbouring rows often share a cell. Separate copies spare each from waiting on the one before.
    copies = _COPIES if n_cells * _COPIES * 2 <= min(len(rows), MAX_CELLS) else 1
    layout = (least, n_classes, n_cells, copies - 1)
    if by_class and not counted:  # the commonest case gets a loop with nothing else in it
        _add_to_cells(ranks, upcoming, by_row, rows, layout, cells, False, False)
    else:
        _add_to_cells(ranks, upcoming, by_row, rows, layout, cells, counted, not by_class)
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
    ranks: Ints,
    upcoming: Ints,
    by_row: bool,
    rows: Records,
    layout: Any,
    cells: Floats,
    counts: bool,
    totals: bool,
) -> None:
    least, n_classes, n_cells, copy_mask = layout
    for position in range(len(rows)):
        sample = rows[position]
        if by_row:
            prefetch(upcoming, sample.row)
        rank = ranks[sample.row] if by_row else ranks[position]
        cell = uint64((rank - least) * n_classes + sample.slot + (position & copy_mask) * n_cells)
        cells[0, cell] += sample.weight
        if counts:
            cells[1, cell] += 1
        if totals:
            cells[2, cell] += sample.weight * sample.tallied
