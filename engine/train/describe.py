"""Writes down the cuts that NumPy chose, as splits that outlive their block."""

from engine.arrays import Floats, Ints, Records
from engine.kernel import inlined, kernel
from engine.model.trees import PRESENT


@kernel
def describe_cuts(
    features: Records,
    trials: Records,
    entries: Records,
    runs: Records,
    cut_after: Ints,
    first_runs: Ints,
    chosen: Ints,
    scores: Floats,
    splits: Records,
    levels: Records,
) -> int:
    """A split for each contest's chosen cut. Returns how many `levels` they list."""
    n_levels = 0
    for contest, cut in enumerate(chosen):
        index = first_runs[contest]
        while cut >= runs[index].first_cut + runs[index].n_cuts:
            index += 1
        run, split = runs[index], splits[contest]
        trial = trials[run.trial]
        missing_rank = features[trial.feature].missing_rank
        line, last = entries[run.start : run.stop], cut_after[cut]
        split.node, split.feature, split.score, split.n_children = trial.node, trial.feature, scores[cut], 2
        split.first_level, split.n_levels, split.missing_child = n_levels, 0, -1
        if features[trial.feature].categorical:
            _list_levels(line, last, missing_rank, split, levels[n_levels:])
            n_levels += split.n_levels
        elif line[last].rank == missing_rank or line[last + 1].rank == missing_rank:
            split.last_rank, split.threshold, split.missing_child = missing_rank - 1, PRESENT, 1
        else:
            split.last_rank, split.next_rank = line[last].rank, line[last + 1].rank
            split.threshold = trial.threshold
            if line[0].rank == missing_rank:
                split.missing_child = 0
            elif line[-1].rank == missing_rank:
                split.missing_child = 1
    return n_levels


@inlined
def _list_levels(line: Records, last: int, missing_rank: int, split: Records, levels: Records) -> None:
    # The side with the first level comes first, so missing values alone are always second.
    lowest = 0
    for position in range(len(line)):
        if line[position].rank < line[lowest].rank:
            lowest = position
    split.last_rank, split.threshold = 0, 0.0
    for position in range(len(line)):
        rank, child = line[position].rank, (position > last) != (lowest > last)
        if rank == missing_rank:
            split.missing_child = child
        elif position == 0 or rank != line[position - 1].rank:
            levels[split.n_levels].code, levels[split.n_levels].child = rank, child
            split.n_levels += 1
