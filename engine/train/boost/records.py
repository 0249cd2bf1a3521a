"""The state of one round's trees, as its kernels share it.

Sums are in fixed point. Whole numbers add up alike in any order, so threads change no bit, and a
sibling's histogram is exactly the parent's less the other's. A pair holds a weighted residual, and
`weighted curvature << count bits | count`.
"""

import math
from typing import NamedTuple

from engine.arrays import Floats, Ints, Records
from engine.train.records import record

_SUM_BITS = 62
_LEAST_TOTAL = 1e-280

# What one fixed-point step is worth in a tree's sums; and the gain that a split makes by chance.
UNITS = record(residual="f8", curvature="f8", square="f8", weight="f8", dispersion="f8")

LIMITS = record(
    max_splits="i8",
    max_depth="i8",
    min_samples_leaf="i8",
    count_bits="i8",
    most_at_once="i8",  # splits, where leaves are not limited
    min_curvature="f8",
    l2="f8",
)

# What a node needs beyond its NODE while its tree grows.
BUD = record(
    residual="i8",
    curvature="i8",
    gain="f8",  # of its best split; 0 if it has none
    slot="i4",  # of its histogram, or -1
    depth="i4",
    first_child="i4",  # 0 until its rows have been moved
    turn="i4",  # its split's place in best-first order as far as that is known, or -1
)

# What to do with a node's rows.
JOB = record(
    node="i4",
    tree="i4",
    feature="i4",
    first_child="i4",
    counted="i4",  # the node whose rows are added up
    slot="i4",  # for its histogram, or -1 if none is needed
    rest_slot="i4",  # the parent's, which becomes the sibling's; or -1
    value="f8",  # of a leaf
)
PLANT, SPLIT_ROWS, MERGE, SETTLE = range(4)

# In `sides`, a bit beside the child's: the split lists that level.
LISTED = 2


class Rows(NamedTuple):
    """Each shard is a stretch of the rows, which one thread keeps in its cache and orders by node."""

    board: Ints  # see `passes`
    jobs: Records
    units: Records
    shard_edges: Ints
    columns: Ints
    grouped: Ints
    group_edges: Ints
    offsets: Ints
    weights: Floats  # empty if all are 1
    residuals: Floats  # (trees, rows), as are the next four
    curvatures: Floats
    scores: Floats
    order: Ints
    spare: Ints
    pairs: Ints  # (trees, 2 * rows)
    spans: Ints  # (nodes, shards, 2): each node's stretch of `order`
    sides: Ints  # (nodes, bins): the child that each bin goes to
    histograms: Ints  # (slots, 2 * bins)
    shard_histograms: Ints  # (jobs at once, shards but the first, 2 * bins)
    leaf_sums: Ints  # (jobs, shards, 2): squared residuals and weight


def units_for(n_rows: int, squares: float, curvature: float) -> tuple[float, ...]:
    """UNITS as fine as lets no sum overflow, given the rows' weighted totals. The weights average 1."""
    squares, curvature = max(squares, _LEAST_TOTAL), max(curvature, _LEAST_TOTAL)
    # No set of rows has a sum of residuals beyond the first of these.
    totals = math.sqrt(n_rows * squares), curvature * 2 ** n_rows.bit_length(), squares, n_rows
    return *(2.0 ** (math.frexp(total)[1] - _SUM_BITS) for total in totals), squares / curvature
