"""The records that the stages of growth hand to one another."""

import numpy as np

from engine.arrays import Records
from engine.intrinsics import copy_record
from engine.kernel import inlined


def record(**fields: str) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


@inlined
def copy_records(source: Records, target: Records) -> None:
    """To the start of `target`."""
    for position in range(len(source)):
        copy_record(source[position], target[position])


# Amounts this close, relative to their size, differ only by the order of summing.
TIE = 1e-12

# What a criterion needs added up.
SQUARES, POISSON, MEDIANS, TWO_CLASSES, CLASS_SQUARES, CLASS_LOGS = range(6)
GRADIENTS = -1  # sums as for SQUARES, but not centred, and no cut can be ruled out unscored

# What holds for a whole growth.
RULES = record(
    tally="i4",
    n_drawn="i4",  # features a node
    max_depth="i4",
    min_samples_split="i4",
    min_samples_leaf="i4",
    min_weight_leaf="f8",
    weights_repeat="?",  # whether a weight of 2 is two observations, or one that matters more
    by_entropy="?",
    random_cuts="?",
    every_subset="?",  # of a few levels, where their order might miss the best
    multiway="?",
    monotonic="?",
    whole_weights="?",
)

FEATURE = record(
    missing_rank="u4",  # the number of distinct values, since missing ranks last
    presorted="i4",  # its row of the presorted keys, or -1
    categorical="?",
    many_levels="?",
    by_value="?",  # whether a random cut passes over its ranks
)

# A row in one tree. A node's samples are adjacent, and in order of class (of target, for medians).
SAMPLE = record(
    row="u4",
    slot="u4",  # its class, numbered among those in its node
    weight="f8",
    target="f8",
    tallied="f8",  # the target as the tally takes it, which `summary` sets anew for each node
)

NODE = record(
    start="u4",  # its samples
    stop="u4",
    tree="i4",
    n_classes="i4",
    seed="u8",  # a hash of the model's seed, the tree and the path
    constant="u8",  # a bit for each of the first 64 features, set once it is known to be constant here
    weight="f8",
    value="f8",
    impurity="f8",
    tallied="f8",  # the weighted sum of its samples' own
    spread="f8",  # weight times impurity, roughly, in the units of a score
    threshold="f8",  # NaN until `thresholds` puts it between the values of the two rows below
    row_below="u4",
    row_above="u4",
    feature="i4",
    n_children="i4",
    missing_child="i4",
    first_level="i4",  # among those of its layer's splits
    n_levels="i4",
    open="?",
)

CLASS_COUNT = record(code="i4", weight="f8")
LEVEL = record(code="i4", child="i4")

# One feature at one node. The cuts of a contest's trials are compared in one pass.
TRIAL = record(
    node="u4",
    feature="u4",
    contest="u4",
    luck="f8",  # for a random cut, from 0 to 1
    threshold="f8",  # the value that `line_up` turns that into; otherwise NaN
)

# One sample, or several that no cut can tell apart. `count` is kept only where it is read.
ENTRY = record(rank="u4", count="u4", weight="f8", tallied="f8")

# A trial's entries in one order; a cut sends those before it to the first child.
RUN = record(
    trial="u4",
    start="u4",
    stop="u4",
    only_cut="i4",  # the entry that the one cut to try follows, or -1 to try all
    first_cut="u4",  # where the tally put its cuts
    n_cuts="u4",
    handicap="f8",  # the score that its many levels would gain by chance
)

SPLIT = record(
    node="u4",
    feature="u4",
    last_rank="u4",  # the last that goes to the first child
    next_rank="u4",
    n_children="i4",
    missing_child="i4",  # -1 where the node holds no missing value
    first_level="u4",
    n_levels="u4",
    score="f8",
    threshold="f8",
)
