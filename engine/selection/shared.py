"""Scoring many candidates from one growth.

Candidates that differ only in `SHARED_PARAMS` are prunings of one tree, or first trees of one
forest. So the loosest is grown, the validation rows go down it once, and each is read off.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints, Mask
from engine.data.examples import Examples
from engine.kernel import kernel, uint64
from engine.model.trees import Trees
from engine.params import AnyTreeParams, ForestParams, Id3Params
from engine.predict import Predictor
from engine.selection.metrics import ADDITIVE, Scores, from_mean_term, row_terms
from engine.selection.splitting import Split
from engine.train.fit import as_model, fit_trees
from engine.train.prune import PRUNING_PARAMS, Pruner
from engine.train.ranking import Ranked
from engine.train.setting import Setting, row_count

SHARED_PARAMS = (*PRUNING_PARAMS, "n_estimators")

_NODES_AT_ONCE = 2**21


def shared_scores(
    ranked: Ranked, candidates: list[AnyTreeParams], fold: Split, scoring: str, threads: int
) -> Floats:
    """Each candidate's score on one fold: what fitting it alone would give."""
    setting = Setting.of(ranked, fold.train, _loosest(candidates))
    trees = fit_trees(setting, threads)
    held_out = ranked.examples.take(fold.test)
    leaves = Predictor(as_model(held_out, setting.params, trees), threads).leaves(held_out.values)

    pruner = Pruner(trees, len(setting.rows))
    by_node = (
        _terms_by_node(trees, leaves[0], held_out, scoring)
        if len(trees) == 1 and scoring in ADDITIVE
        else None
    )
    step = max(1, _NODES_AT_ONCE // len(trees.n_children))
    scores = []
    for start in range(0, len(candidates), step):
        some = candidates[start : start + step]
        branches = pruner.branches(some)
        if by_node is None:
            scores.append(_scores_by_row(trees, leaves, some, branches, held_out, scoring))
        else:
            means = np.zeros(len(some))
            _sum_over_leaves(trees.parent, branches, by_node, means)
            total = len(held_out) if held_out.weights is None else held_out.weights.sum()
            scores.append(from_mean_term(scoring, means / total, held_out.target, held_out.weights))
    return np.concatenate(scores)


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


def _terms_by_node(tree: Trees, nodes: Ints, held_out: Examples, scoring: str) -> Floats:
    """For each node, what the rows that pass through it would add to the metric, were it a leaf."""
    outputs = tree.outcomes.outputs()
    outputs = outputs[:, 0] if held_out.classes is None else outputs
    target, weights = (
        held_out.target,
        np.ones(len(held_out)) if held_out.weights is None else held_out.weights,
    )
    sums = np.zeros(len(outputs))
    while len(nodes):
        np.add.at(sums, nodes, weights * row_terms(scoring, target, outputs[nodes]))
        below_root = nodes > 0
        nodes, target, weights = tree.parent[nodes[below_root]], target[below_root], weights[below_root]
    return sums


def _scores_by_row(
    trees: Trees,
    leaves: Ints,
    candidates: list[AnyTreeParams],
    branches: Mask,
    held_out: Examples,
    scoring: str,
) -> Floats:
    alike: dict[bytes, dict[int, list[int]]] = {}
    for position, (params, kept) in enumerate(zip(candidates, np.packbits(branches, axis=1), strict=True)):
        alike.setdefault(kept.tobytes(), {}).setdefault(_tree_count(params), []).append(position)

    scores = np.empty(len(candidates))
    ends = np.empty(len(trees.parent), np.int64)
    for by_tree_count in alike.values():
        _find_ends(trees.parent, branches[next(iter(by_tree_count.values()))[0]], ends)
        sums, added = np.zeros((len(held_out), trees.outcomes.n_outputs)), 0
        for count, positions in sorted(by_tree_count.items()):
            _add_outputs(leaves[added:count], ends, *trees.outcomes.sparse_outputs, sums)
            added = count
            outputs = (sums[:, 0] if held_out.classes is None else sums) / count
            scores[positions] = Scores(held_out.target, outputs, held_out.classes, held_out.weights).metric(
                scoring
            )
    return scores


@kernel
def _sum_over_leaves(parent: Ints, branches: Mask, by_node: Floats, sums: Floats) -> None:
    for candidate in range(len(sums)):
        split = branches[candidate]
        total = by_node[0] * (not split[0])
        for node in range(1, len(parent)):
            total += by_node[node] * (split[uint64(parent[node])] & ~split[node])
        sums[candidate] = total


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
