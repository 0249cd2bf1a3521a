"""ID3's own choices: a branch for each level, and ranking features by gain ratio."""

import numpy as np

from engine.arrays import Floats, Ints, Records, offsets_of, ranges
from engine.train.criteria import x_log_x
from engine.train.frontier import Batch, Layer, Splits
from engine.train.records import LEVEL, SPLIT, TIE
from engine.train.setting import Setting


def level_splits(setting: Setting, trials: Records, runs: Records, entries: Records) -> Splits:
    """A split for each run, with a child for each level and a last one for missing values.

    `arrange` has left an entry for each level and class. Scores are on the scale of `criteria`'s entropy.
    """
    rule = setting.rules[0]
    sizes = (runs["stop"] - runs["start"]).astype(np.int64)
    cells = entries[ranges(runs["start"], sizes)]
    run_of_cell = np.arange(len(runs)).repeat(sizes)
    first_cells = np.flatnonzero(np.diff(run_of_cell << 32 | cells["rank"], prepend=-1))

    run, code = run_of_cell[first_cells], cells["rank"][first_cells]
    weight, count = (np.add.reduceat(cells[name], first_cells) for name in ("weight", "count"))
    scores = np.add.reduceat(x_log_x(cells["weight"]), first_cells) - x_log_x(weight)
    too_small = (count < rule["min_samples_leaf"]) | (weight < rule["min_weight_leaf"])

    tried = trials[runs["trial"]]
    present = code != setting.ranked.missing_rank[tried["feature"]][run]
    n_children, n_levels = (np.bincount(each, minlength=len(runs)) for each in (run, run[present]))
    splits = np.zeros(len(runs), SPLIT)
    splits["node"], splits["feature"] = tried["node"], tried["feature"]
    splits["n_children"], splits["n_levels"] = n_children, n_levels
    splits["first_level"] = offsets_of(n_levels)[:-1]
    splits["missing_child"] = np.where(n_levels < n_children, n_levels, -1)
    splits["score"] = np.bincount(run, scores, len(runs)) - runs["handicap"]
    levels = np.empty(n_levels.sum(), LEVEL)
    levels["code"], levels["child"] = code[present], ranges(np.zeros_like(n_levels), n_levels)
    return Splits(splits[np.bincount(run[too_small], minlength=len(runs)) == 0], levels)


def gain_ratios(
    batch: Batch, layer: Layer, found: Splits, starts: Ints, sizes: Ints
) -> tuple[Floats, Floats]:
    """Each split's gain over the entropy of its branch weights, and each node's tolerance for ties.

    As in C4.5, a split competes only if its gain is at least the average at its node. Otherwise one
    that peels off a single row would win on its tiny denominator.
    """
    splits = found.splits
    weight = layer.nodes["weight"][splits["node"]]
    class_terms, branch_terms = np.empty((2, len(splits)))
    for feature in np.unique(splits["feature"]):
        own = np.flatnonzero(splits["feature"] == feature)
        class_terms[own], branch_terms[own] = _sums_of_x_log_x(batch, layer, splits[own], feature)
    gains = splits["score"] - (class_terms - x_log_x(weight))
    average = (np.add.reduceat(gains, starts) / sizes).repeat(sizes)
    ratios = gains / np.maximum(x_log_x(weight) - branch_terms, TIE * weight)
    return np.where(gains >= average - TIE * weight, ratios, -np.inf), np.full(len(starts), 100 * TIE)


def _sums_of_x_log_x(batch: Batch, layer: Layer, splits: Records, feature: int) -> list[Floats]:
    """For splits on one feature: over the weights of the node's classes, and over those of its children."""
    ranked = batch.setting.ranked
    nodes = layer.nodes[splits["node"]]
    sizes = (nodes["stop"] - nodes["start"]).astype(np.int64)
    samples = batch.samples[ranges(nodes["start"], sizes)]
    owner = np.arange(len(splits)).repeat(sizes)
    child = rank = ranked.ranks[feature][samples["row"]]
    if not ranked.categorical[feature]:
        missing = rank == ranked.missing_rank[feature]
        child = np.where(missing, splits["missing_child"][owner], rank > splits["last_rank"][owner])
    sums = []
    for part in (samples["slot"], child):
        keys, cell = np.unique(owner << 32 | part, return_inverse=True)
        sums.append(np.bincount(keys >> 32, x_log_x(np.bincount(cell, samples["weight"]).astype(np.float64))))
    return [each.astype(np.float64) for each in sums]
