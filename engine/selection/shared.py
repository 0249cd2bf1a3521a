"""Scoring many candidates from one growth.

Candidates that differ only in `SHARED_PARAMS` are prunings of one tree, or first trees of one
forest. So the loosest is grown, the validation rows go down it once, and each is read off.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints, Mask, offsets_of
from engine.data.examples import Examples
from engine.kernel import kernel, uint64
from engine.model.trees import Averages, Trees
from engine.params import AnyTreeParams, BoostingParams, ForestParams, Id3Params
from engine.predict import Predictor
from engine.selection.metrics import ADDITIVE, Scores, from_mean_term, row_terms
from engine.selection.splitting import Split
from engine.train.fit import as_model, fit, fit_trees
from engine.train.grow import grow
from engine.train.prune import PRUNING_PARAMS, Pruner
from engine.train.ranking import Ranked
from engine.train.sampling import root_of
from engine.train.setting import Setting, row_count

SHARED_PARAMS = (*PRUNING_PARAMS, "n_estimators")

_NODES_AT_ONCE = 2**21
_CLASSES_BY_NODE = 32  # scoring by node takes memory for every class at every node


def shared_scores(
    ranked: Ranked, candidates: list[AnyTreeParams], folds: list[Split], scoring: str, threads: int
) -> Floats:
    """(candidates, folds): what fitting each candidate alone would score."""
    loosest = _loosest(candidates)
    settings = [Setting.of(ranked, fold.train, loosest) for fold in folds]
    scores = np.empty((len(candidates), len(folds)))
    many_classes = len(ranked.examples.classes or ()) > _CLASSES_BY_NODE
    if isinstance(loosest, ForestParams) or scoring not in ADDITIVE or many_classes:
        for position, (setting, fold) in enumerate(zip(settings, folds, strict=True)):
            scores[:, position] = _scores_by_row(
                setting, candidates, ranked.examples.take(fold.test), scoring, threads
            )
        return scores

    # Folds under the same rules grow as one batch of trees, which shares the fixed cost of each step.
    by_share = any(isinstance(each.min_samples_split, float) for each in candidates)
    batches: dict[object, list[int]] = {}
    for position, setting in enumerate(settings):
        rules = (setting.rules.tolist()[0], setting.features.tobytes(), *setting.date_units.values())
        batches.setdefault((rules, by_share and len(setting.rows)), []).append(position)
    for batch in batches.values():
        trees = grow(settings[batch[0]], [root_of(settings[position], 0) for position in batch], threads)
        held_out = [folds[position].test for position in batch]
        scores[:, batch] = _scores_by_node(settings[batch[0]], trees, candidates, held_out, scoring, threads)
    return scores


def boosted_scores(
    ranked: Ranked, candidates: list[BoostingParams], fold: Split, scoring: str, threads: int
) -> Floats:
    """For candidates that differ only in `max_iter`: each is the first rounds of the longest."""
    rounds = [each.max_iter for each in candidates]
    model = fit(ranked, replace(candidates[0], max_iter=max(rounds)), fold.train, threads)
    held_out, stages = ranked.examples.take(fold.test), sorted(set(rounds))
    score_after = {
        stage: Scores.of(held_out, outputs).metric(scoring)
        for stage, outputs in zip(
            stages, Predictor(model, threads).staged_outputs(held_out.values, stages), strict=True
        )
    }
    return np.array([score_after[each] for each in rounds])


def _loosest(candidates: list[AnyTreeParams]) -> AnyTreeParams:
    depths, sizes, gains, leaves = (
        {getattr(each, name) for each in candidates}
        for name in ("max_depth", "min_samples_split", "min_impurity_decrease", "max_leaf_nodes")
    )
    loosest: dict[str, Any] = {
        "max_depth": None if None in depths else max(depths),
        "min_samples_split": min(max(row_count(size, 0), 2) for size in sizes),
        "min_impurity_decrease": min(gains),
        "max_leaf_nodes": None,
        "ccp_alpha": 0.0,
    }
    # Fewer leaves are an earlier moment of the same best-first growth, but only under the same limits.
    same_limits = len(depths) == len(sizes) == len(gains) == 1 and not isinstance(candidates[0], Id3Params)
    if same_limits and None not in leaves:
        loosest |= {"max_leaf_nodes": max(leaves), "min_samples_split": candidates[0].min_samples_split}
    if isinstance(candidates[0], ForestParams):
        loosest["n_estimators"] = max(map(_tree_count, candidates))
    return replace(candidates[0], **loosest)


def _tree_count(params: AnyTreeParams) -> int:
    return params.n_estimators if isinstance(params, ForestParams) else 1


def _leaves(setting: Setting, trees: Trees, held_out: Examples, threads: int) -> Ints:
    return Predictor(as_model(held_out, setting.params, trees), threads).leaves(held_out.values)


def _prunings(setting: Setting, trees: Trees, candidates: list[AnyTreeParams]) -> Iterator[tuple[int, Mask]]:
    """The candidates' branches, as many at a time as memory likes, and where each lot starts."""
    pruner, step = Pruner(trees, len(setting.rows)), max(1, _NODES_AT_ONCE // len(trees.n_children))
    return (
        (start, pruner.branches(candidates[start : start + step]))
        for start in range(0, len(candidates), step)
    )


def _scores_by_node(
    setting: Setting,
    trees: Trees,
    candidates: list[AnyTreeParams],
    rows: list[Ints],
    scoring: str,
    threads: int,
) -> Floats:
    """(candidates, trees), each tree on its own `rows`. A pruning's score is a sum over its leaves."""
    held_out, sizes = (
        setting.ranked.examples.take(np.concatenate(rows)),
        np.array([len(each) for each in rows]),
    )
    weights = np.ones(len(held_out)) if held_out.weights is None else held_out.weights
    nodes = _leaves(setting, trees, held_out, threads)[
        np.arange(len(rows)).repeat(sizes), np.arange(len(held_out))
    ]
    by_node = _terms_by_node(trees, nodes, held_out.target, weights, scoring)
    scores = np.empty((len(candidates), len(trees)))
    for start, branches in _prunings(setting, trees, candidates):
        _sum_over_leaves(offsets_of(trees.tree_sizes), trees.parent, branches, by_node, scores[start:])
    for tree, (start, stop) in enumerate(pairwise(offsets_of(sizes))):
        means = scores[:, tree] / weights[start:stop].sum()
        scores[:, tree] = from_mean_term(scoring, means, held_out.target[start:stop], weights[start:stop])
    return scores


def _terms_by_node(trees: Trees, nodes: Ints, target: Floats, weights: Floats, scoring: str) -> Floats:
    """For each node, what the rows that pass through it would add to the metric, were it a leaf."""
    outputs = trees.outcomes.outputs()
    if isinstance(trees.outcomes, Averages):
        outputs = outputs[:, 0]
    else:  # rows of one class in one leaf are all alike
        pairs, pair_of_row = np.unique(
            nodes * np.int64(outputs.shape[1]) + target.astype(np.int64), return_inverse=True
        )
        (nodes, target), weights = (
            np.divmod(pairs, outputs.shape[1]),
            np.asarray(np.bincount(pair_of_row, weights)),
        )
    sums = np.zeros(len(outputs))
    while len(nodes):
        np.add.at(sums, nodes, weights * row_terms(scoring, target, outputs[nodes]))
        parents = trees.parent[nodes]
        going_on = (parents != nodes).nonzero()[0]
        nodes, target, weights = parents[going_on], target[going_on], weights[going_on]
    return sums


def _scores_by_row(
    setting: Setting, candidates: list[AnyTreeParams], held_out: Examples, scoring: str, threads: int
) -> Floats:
    """For forests, and for metrics that need each row's output. Equal prunings are scored once."""
    trees = fit_trees(setting, threads)
    leaves, ends = _leaves(setting, trees, held_out, threads), np.empty(len(trees.parent), np.int64)
    scores = np.empty(len(candidates))
    for start, branches in _prunings(setting, trees, candidates):
        alike: dict[bytes, dict[int, list[int]]] = {}
        for position, kept in enumerate(np.packbits(branches, axis=1), start):
            alike.setdefault(kept.tobytes(), {}).setdefault(_tree_count(candidates[position]), []).append(
                position
            )
        for by_tree_count in alike.values():
            _find_ends(trees.parent, branches[next(iter(by_tree_count.values()))[0] - start], ends)
            sums, added = np.zeros((len(held_out), trees.outcomes.n_outputs)), 0
            for count, positions in sorted(by_tree_count.items()):
                _add_outputs(leaves[added:count], ends, *trees.outcomes.sparse_outputs, sums)
                added = count
                outputs = (sums[:, 0] if held_out.classes is None else sums) / count
                scores[positions] = Scores.of(held_out, outputs).metric(scoring)
    return scores


@kernel
def _sum_over_leaves(tree_edges: Ints, parent: Ints, branches: Mask, by_node: Floats, sums: Floats) -> None:
    for candidate in range(len(branches)):
        split = branches[candidate]
        for tree in range(len(tree_edges) - 1):
            root = tree_edges[tree]
            total = by_node[root] * (not split[root])
            for node in range(uint64(root + 1), uint64(tree_edges[tree + 1])):
                total += by_node[node] * (split[uint64(parent[node])] & ~split[node])
            sums[candidate, tree] = total


@kernel
def _find_ends(parent: Ints, branches: Mask, ends: Ints) -> None:
    """Where a row bound for each node stops, once only `branches` are split."""
    for node in range(len(parent)):
        ends[node] = node if parent[node] == node or branches[parent[node]] else ends[parent[node]]


@kernel
def _add_outputs(
    leaves: Ints, ends: Ints, offsets: Ints, columns: Ints, amounts: Floats, sums: Floats
) -> None:
    for tree in range(len(leaves)):
        for row in range(len(sums)):
            node = ends[leaves[tree, row]]
            for output in range(offsets[node], offsets[node + 1]):
                sums[row, columns[output]] += amounts[output]
