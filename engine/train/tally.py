"""The running sums on either side of every cut worth scoring.

`cuts` has a column for each cut, and in its rows each side's weight, each side's statistic and,
for absolute error, each side's median. `engine.train.criteria` turns them into scores.
"""

from typing import Any

import numpy as np

from engine.arrays import Floats, Ints, Records
from engine.kernel import inlined, int64, kernel, uint64
from engine.train.records import CLASS_LOGS, CLASS_SQUARES, MEDIANS, POISSON, SQUARES, TIE, TWO_CLASSES

FIRST_WEIGHT, SECOND_WEIGHT, FIRST_STAT, SECOND_STAT, FIRST_MEDIAN, SECOND_MEDIAN = range(6)

_EPSILON = float(np.finfo(np.float64).eps)
_WORTH_THINNING = 16  # entries

# x log x of the small whole numbers, which is all that unweighted entropy asks for at most nodes.
_X_LOG_X = np.arange(4096) * np.log(np.maximum(np.arange(4096), 1))


@kernel
def tally(
    rules: Records,
    nodes: Records,
    trials: Records,
    entries: Records,
    runs: Records,
    classes: Floats,
    cuts: Floats,
    cut_after: Ints,
    contests: Ints,
    tolerances: Floats,
) -> tuple[int, int]:
    """Returns how many cuts it wrote, and how many contests have one.

    For each such contest, the rows of `contests` get its first cut and its first run.
    """
    rule = rules[0]
    by_variance = rule.tally in (SQUARES, TWO_CLASSES) and not rule.by_entropy and not rule.monotonic
    n_cuts = n_contests = 0
    contest = totalled = -1
    for index in range(len(runs)):
        run = runs[index]
        trial = trials[run.trial]
        node, line = nodes[trial.node], entries[run.start : run.stop]
        if rule.tally > TWO_CLASSES and trial.contest != totalled:  # every run of a node has the same
            totalled = trial.contest
            _total_classes(line, classes[0, : node.n_classes])
        weight, total = node.weight, node.tallied
        first, stop = _allowed_cuts(rule, line, run.only_cut)
        run.first_cut = end = n_cuts
        if first < stop:
            if rule.tally == MEDIANS:
                end = _list_cuts(line, first, stop, cut_after, n_cuts)
            elif rule.tally == CLASS_SQUARES:
                counts = classes[:, : node.n_classes]
                end = _tally_classes(line, first, stop, weight, counts, cuts, cut_after, n_cuts, False, False)
            elif rule.tally == CLASS_LOGS:
                counts, whole = classes[:, : node.n_classes], rule.whole_weights
                end = _tally_classes(line, first, stop, weight, counts, cuts, cut_after, n_cuts, True, whole)
            elif by_variance and len(line) >= _WORTH_THINNING:
                end = _tally_farthest(line, first, stop, weight, total, cuts, cut_after, n_cuts)
            elif rule.tally == TWO_CLASSES and not rule.monotonic:
                end = _tally_sums(line, first, stop, weight, total, cuts, cut_after, n_cuts, True)
            else:
                end = _tally_sums(line, first, stop, weight, total, cuts, cut_after, n_cuts, False)
        run.n_cuts = end - n_cuts
        if end > n_cuts and trial.contest != contest:
            contest = trial.contest
            contests[0, n_contests], contests[1, n_contests] = n_cuts, index
            tolerances[n_contests] = tolerance(rule, node)
            n_contests += 1
        n_cuts = end
    return n_cuts, n_contests


@kernel
def tolerances_of(rules: Records, nodes: Records, chosen: Ints, tolerances: Floats) -> None:
    for position, index in enumerate(chosen):
        tolerances[position] = tolerance(rules[0], nodes[index])


@inlined
def tolerance(rule: Records, node: Records) -> Any:
    # Class sums are not centred, so their scores also carry rounding in step with the node's weight.
    rounding = _EPSILON * node.weight * (256 if rule.by_entropy else 8) if rule.tally >= TWO_CLASSES else 0.0
    return TIE * node.spread + rounding


@inlined
def _total_classes(line: Records, class_weights: Floats) -> None:
    class_weights[:] = 0
    for position in range(len(line)):
        class_weights[uint64(int64(line[position].tallied))] += line[position].weight


@inlined
def _allowed_cuts(rule: Records, line: Records, only_cut: int) -> tuple[int, int]:
    """The range of entries that a cut may follow, and leave enough on both sides."""
    first, stop = 0, len(line) - 1
    if rule.min_samples_leaf > 1 or rule.min_weight_leaf > 0 or rule.tally == POISSON:
        first = _entries_for_a_leaf(rule, line, 0, 1) - 1
        stop = len(line) - _entries_for_a_leaf(rule, line, len(line) - 1, -1)
    return (first, stop) if only_cut < 0 else (max(first, only_cut), min(stop, only_cut + 1))


@inlined
def _entries_for_a_leaf(rule: Records, line: Records, start: int, step: int) -> int:
    count, weight, positive = 0, 0.0, rule.tally != POISSON
    for taken in range(len(line)):
        entry = line[start + step * taken]
        count += entry.count
        weight += entry.weight
        positive |= entry.tallied > -1  # a Poisson leaf may not predict 0, and a target of 0 is tallied as -1
        if count >= rule.min_samples_leaf and weight >= rule.min_weight_leaf and positive:
            return taken + 1
    return len(line)


@inlined
def _worth_scoring(
    line: Records, position: Any, last: Any, follows_cut: bool, by_class: bool
) -> tuple[Any, Any]:
    """Whether a cut can follow this entry, and whether it is one to score.

    Impurity is concave along a stretch of one class, so a cut with a cut on either side of it, and
    the same class between, cannot beat both.
    """
    entry, following = line[position], line[position + uint64(1)]
    is_cut = entry.rank != following.rank
    if not by_class:
        return is_cut, is_cut
    precedes_cut = following.rank != line[min(position + uint64(2), last)].rank
    return is_cut, is_cut & ~(follows_cut & precedes_cut & (entry.tallied == following.tallied))


@inlined
def _tally_sums(
    line: Records,
    first: int,
    stop: int,
    weight: float,
    total: float,
    cuts: Floats,
    cut_after: Ints,
    start: int,
    by_class: bool,
) -> Any:
    """The statistic is the sum of the tallied targets: centred ones, or 0 and 1 for two classes."""
    first_weight, first_total = _sums(line[:first])
    weights, stats = cuts[FIRST_WEIGHT], cuts[FIRST_STAT]
    end, is_cut = uint64(start), False
    for position in range(uint64(first), uint64(stop)):
        entry = line[position]
        first_weight += entry.weight
        first_total += entry.weight * entry.tallied
        # Always written, and kept only by moving on: there is no branch to guess.
        weights[end], stats[end], cut_after[end] = first_weight, first_total, position
        is_cut, scored = _worth_scoring(line, position, uint64(stop), is_cut, by_class)
        end += uint64(scored)
    return _fill_second_sides(weight, total, cuts, start, int64(end))


@inlined
def _tally_farthest(
    line: Records,
    first: int,
    stop: int,
    weight: float,
    total: float,
    cuts: Floats,
    cut_after: Ints,
    start: int,
) -> Any:
    """As `_tally_sums`, for variance, less the cuts that cannot win.

    A cut gains its side's excess over the mean, squared, over the product of the sides' weights. That
    product grows toward the middle, so a cut needs more excess than every cut on its outer side.
    """
    weights, stats, mean = cuts[FIRST_WEIGHT], cuts[FIRST_STAT], total / weight
    one, half = uint64(1), weight / 2
    side_weight, side_total = _sums(line[:first])
    end, position, farthest = uint64(start), uint64(first), -1
    while position < uint64(stop) and side_weight + line[position].weight <= half:
        entry = line[position]
        side_weight += entry.weight
        side_total += entry.weight * entry.tallied
        excess = _magnitude(side_total - mean * side_weight) | -int64(entry.rank == line[position + one].rank)
        weights[end], stats[end], cut_after[end] = side_weight, side_total, position
        end += uint64(excess > farthest)
        position, farthest = position + one, max(excess, farthest)

    # From the other end, ties must stay, since the lowest cut takes them. Rounding noise ties with zero.
    middle, turn, noise = position, end, _magnitude(weight * TIE)
    side_weight, side_total = _sums(line[stop + 1 :])
    position, farthest = uint64(stop), 0
    while position > middle:
        entry = line[position]
        position -= one
        side_weight += entry.weight
        side_total += entry.weight * entry.tallied
        no_cut = -int64(entry.rank == line[position].rank)
        excess = max(_magnitude(side_total - mean * side_weight), noise) | no_cut
        weights[end], stats[end], cut_after[end] = side_weight, side_total, position
        end += uint64(excess >= farthest)
        farthest = max(excess, farthest)
    for cut in range(turn, end):
        weights[cut], stats[cut] = max(weight - weights[cut], weight * _EPSILON), total - stats[cut]
    for offset in range((end - turn) >> one):
        low, high = turn + offset, end - one - offset
        weights[low], weights[high] = weights[high], weights[low]
        stats[low], stats[high] = stats[high], stats[low]
        cut_after[low], cut_after[high] = cut_after[high], cut_after[low]
    return _fill_second_sides(weight, total, cuts, start, int64(end))


@inlined
def _magnitude(value: float) -> Any:
    """An integer that orders as the absolute value does, and is quicker to compare without a branch."""
    return np.float64(value).view(np.int64) & 2**63 - 1


@inlined
def _sums(line: Records) -> tuple[float, float]:
    weight = total = 0.0
    for position in range(len(line)):
        weight += line[position].weight
        total += line[position].weight * line[position].tallied
    return weight, total


@inlined
def _fill_second_sides(weight: float, total: float, cuts: Floats, start: int, end: int) -> int:
    least = weight * _EPSILON  # a side far lighter than the other may round to nothing
    for cut in range(uint64(start), uint64(end)):
        cuts[SECOND_WEIGHT, cut] = max(weight - cuts[FIRST_WEIGHT, cut], least)
        cuts[SECOND_STAT, cut] = total - cuts[FIRST_STAT, cut]
    return end


@inlined
def _tally_classes(
    line: Records,
    first: int,
    stop: int,
    weight: float,
    counts: Floats,
    cuts: Floats,
    cut_after: Ints,
    start: int,
    logs: bool,
    whole: bool,
) -> Any:
    """The statistic is the sum over classes of w squared, or of w log w. An entry changes one term of it."""
    totals, taken = counts[0], counts[1]
    first_weight = first_stat = second_stat = 0.0
    for slot in range(len(totals)):
        taken[slot] = 0.0
        second_stat += _term(totals[slot], logs, whole)
    end, is_cut, least = uint64(start), False, weight * _EPSILON
    for position in range(uint64(stop)):
        entry = line[position]
        own = uint64(int64(entry.tallied))
        before = taken[own]
        taken[own] = after = before + entry.weight
        first_weight += entry.weight
        first_stat += _term(after, logs, whole) - _term(before, logs, whole)
        second_stat += _term(totals[own] - after, logs, whole) - _term(totals[own] - before, logs, whole)
        cuts[FIRST_WEIGHT, end], cuts[SECOND_WEIGHT, end] = first_weight, max(weight - first_weight, least)
        cuts[FIRST_STAT, end], cuts[SECOND_STAT, end], cut_after[end] = first_stat, second_stat, position
        if position >= uint64(first):
            is_cut, scored = _worth_scoring(line, position, uint64(stop), is_cut, True)
            end += uint64(scored)
    if not logs:
        for cut in range(uint64(start), end):  # taking from a far larger sum may leave only its rounding
            cuts[SECOND_STAT, cut] = min(cuts[SECOND_STAT, cut], cuts[SECOND_WEIGHT, cut] ** 2)
    return int64(end)


@inlined
def _term(weight: float, logs: bool, whole: bool) -> Any:
    if not logs:
        return weight * weight
    if whole and 0 <= weight < len(_X_LOG_X):
        return _X_LOG_X[uint64(int64(weight))]
    return weight * np.log(weight) if weight > 0 else 0.0


@inlined
def _list_cuts(line: Records, first: int, stop: int, cut_after: Ints, end: int) -> int:
    """Only the places. `engine.train.medians` fills in their sums."""
    for position in range(first, stop):
        cut_after[end] = position
        end += line[position].rank != line[position + 1].rank
    return end
