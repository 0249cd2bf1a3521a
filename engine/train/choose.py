"""Finds each open node's best split. Kernels lay out the sums; NumPy scores them and chooses."""

from collections.abc import Callable
from functools import partial

import numpy as np

from engine.arrays import Floats, Ints, Records, concatenated
from engine.kernel import kernel, uint64
from engine.train import monotonic, multiway
from engine.train.arrange import arrange
from engine.train.describe import describe_cuts
from engine.train.draw import CONTEST_CELLS, draw_trials
from engine.train.frontier import NO_SPLITS, Batch, Layer, Splits
from engine.train.line_up import line_up
from engine.train.medians import tally_medians
from engine.train.records import MEDIANS, SPLIT, TRIAL
from engine.train.tally import FIRST_MEDIAN, FIRST_STAT, tally, tolerances_of
from engine.train.workspace import BLOCK_SIZE, Workspace, run_with_workspaces

# Fills a workspace's lines from the trials, starting at one. Returns how many lines, and the next trial.
LineUp = Callable[[Records, int, Workspace], tuple[int, int]]


def best_splits(batch: Batch, layer: Layer, pool: Ints, space: Workspace, threads: int) -> Splits:
    setting = batch.setting
    trials = np.empty(layer.n_open * setting.n_drawn, TRIAL)
    n_trials = draw_trials(
        setting.rules,
        setting.features,
        layer.nodes,
        batch.samples,
        setting.ranked.ranks,
        batch.keys,
        pool,
        trials,
    )
    trials = trials[:n_trials]
    parts = [trials] if threads == 1 else _shares_of_work(layer, trials, threads)
    apart = setting.multiway or layer.open_samples * setting.n_drawn > CONTEST_CELLS
    return best_of_trials(batch, layer, parts, partial(_line_up_samples, batch, layer), space, apart)


def best_of_trials(
    batch: Batch, layer: Layer, parts: list[Records], lines: LineUp, space: Workspace, apart: bool
) -> Splits:
    """Each part of the trials gets a thread. `apart` says that a node may have several contests."""
    if len(parts) == 1:
        found = _search(batch, layer, lines, parts[0], space)
    else:
        by_part = run_with_workspaces(partial(_search, batch, layer, lines), parts, space, len(parts))
        found = [splits for part in by_part for splits in part]
    if not found:
        return NO_SPLITS
    splits, levels = found[0] if len(found) == 1 else _joined(found)

    if len(splits) > 1 and apart:
        splits = _best_of_each_node(batch, layer, Splits(splits, levels))
    if batch.setting.directions is not None:
        splits = splits[splits["score"] > -np.inf]
    return Splits(splits, levels)


def first_best(scores: Floats, starts: Ints, tolerances: Floats) -> Ints:
    """For each stretch of `scores`, the first that is as good as its best."""
    places = np.empty(len(starts), np.int64)
    _find(scores, starts, np.maximum.reduceat(scores, starts), tolerances, places)
    return places


@kernel
def _find(scores: Floats, starts: Ints, best: Floats, tolerances: Floats, places: Ints) -> None:
    for stretch, start in enumerate(starts):
        place, good_enough = uint64(start), best[stretch] - tolerances[stretch]
        while scores[place] < good_enough:  # false for NaN, so the search cannot leave its stretch
            place += uint64(1)
        places[stretch] = place


def _best_of_each_node(batch: Batch, layer: Layer, found: Splits) -> Records:
    """A large node's features are scored apart, and so are all under ID3. Here their winners meet."""
    splits, node = found.splits, found.splits["node"]
    leads = np.ones(len(node) + 1, bool)
    np.not_equal(node[1:], node[:-1], leads[1:-1])
    edges = leads.nonzero()[0]
    if len(edges) > len(node):
        return splits
    starts, sizes = edges[:-1], edges[1:] - edges[:-1]
    if batch.setting.params.criterion == "gain_ratio":
        scores, tolerances = multiway.gain_ratios(batch, layer, found, starts, sizes)
    else:
        scores, tolerances = splits["score"], np.empty(len(starts))
        tolerances_of(batch.setting.rules, layer.nodes, node[starts], tolerances)
    return splits.take(first_best(scores, starts, tolerances))


def _line_up_samples(
    batch: Batch, layer: Layer, trials: Records, first: int, space: Workspace
) -> tuple[int, int]:
    setting = batch.setting
    n_lines = line_up(
        setting.rules,
        setting.features,
        layer.nodes,
        batch.samples,
        setting.ranked.ranks,
        batch.keys,
        setting.values,
        trials,
        first,
        BLOCK_SIZE,
        space.for_line_up,
        space.entries,
        space.lines,
    )
    return n_lines, first + n_lines


def _search(batch: Batch, layer: Layer, lines: LineUp, trials: Records, space: Workspace) -> list[Splits]:
    """The winner of each contest among `trials`, a block at a time."""
    setting, nodes, samples = batch.setting, layer.nodes, batch.samples
    rules, features = setting.rules, setting.features
    found = []
    done = 0
    while done < len(trials):
        n_lines, next_trial = lines(trials, done, space)
        runs = space.lines[:n_lines]
        if setting.needs_arranging and n_lines:
            n_runs = arrange(
                rules, features, nodes, samples, trials, runs, space.for_arrange, space.entries, space.runs
            )
            if n_runs < 0:
                space.make_room(2 * len(space.entries))
                continue
            runs = space.runs[:n_runs]
        done = next_trial
        if setting.multiway:
            on_levels = setting.ranked.categorical[trials["feature"][runs["trial"]]]
            found.append(multiway.level_splits(setting, trials, runs[on_levels], space.entries))
            runs = runs[~on_levels]
        found.append(_best_cuts(batch, layer, trials, runs, space))
    if setting.multiway and found:
        splits, levels = _joined(found)
        return [Splits(splits[np.lexsort((splits["feature"], splits["node"]))], levels)]
    return found


def _best_cuts(batch: Batch, layer: Layer, trials: Records, runs: Records, space: Workspace) -> Splits:
    setting, cuts, contests = batch.setting, space.cuts, space.contests
    n_cuts, n_contests = tally(
        setting.rules,
        layer.nodes,
        trials,
        space.entries,
        runs,
        space.for_tally,
        cuts,
        space.cut_after,
        contests,
        space.tolerances,
    )
    if not n_cuts:
        return NO_SPLITS
    if setting.criterion.tally == MEDIANS:
        tally_medians(
            layer.nodes, batch.samples, trials, space.entries, runs, space.cut_after, space.for_medians, cuts
        )

    weights, stats = cuts[:FIRST_STAT, :n_cuts], cuts[FIRST_STAT:FIRST_MEDIAN, :n_cuts]
    sides = setting.criterion.score(weights, stats, space.side_scores[:, :n_cuts])
    scores = sides[0]
    scores += sides[1]
    if setting.has_many_levels:
        scores -= runs["handicap"].repeat(runs["n_cuts"])
    if setting.directions is not None:
        scores[monotonic.forbidden_cuts(batch, layer, trials, runs, cuts[:, :n_cuts])] = -np.inf
    chosen = first_best(scores, contests[0, :n_contests], space.tolerances)

    splits = np.empty(n_contests, SPLIT)
    n_levels = describe_cuts(
        setting.features,
        trials,
        space.entries,
        runs,
        space.cut_after,
        contests[1],
        chosen,
        scores,
        splits,
        space.levels,
    )
    return Splits(splits, space.levels[:n_levels].copy() if n_levels else NO_SPLITS.levels)


def _shares_of_work(layer: Layer, trials: Records, n_parts: int) -> list[Records]:
    """The trials in parts of about equal work, cut between contests."""
    if not len(trials):
        return []
    work = (layer.nodes["stop"] - layer.nodes["start"])[trials["node"]].cumsum()
    edges = trials["contest"][work.searchsorted(work[-1] * np.arange(1, n_parts) // n_parts, "right")]
    return np.split(trials, edges)


def _joined(found: list[Splits]) -> Splits:
    n_levels = 0
    for splits, levels in found:
        if n_levels:
            splits["first_level"] += n_levels
        n_levels += len(levels)
    levels = concatenated([part.levels for part in found]) if n_levels else NO_SPLITS.levels
    return Splits(concatenated([part.splits for part in found]), levels)
