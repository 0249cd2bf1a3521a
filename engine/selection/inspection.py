"""Questions about a model that need its training rows again."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from engine.arrays import Mask
from engine.data.examples import Examples
from engine.errors import InputError
from engine.explain.nodes import describe_split
from engine.model.impurity import entropy
from engine.model.model import Model
from engine.model.trees import Trees
from engine.param_rules import make_params
from engine.params import AnyTreeParams, ForestParams
from engine.predict import Predictor
from engine.selection.metrics import check_scoring
from engine.selection.plans import Folds, Holdout
from engine.selection.search import pruning_steps
from engine.selection.splitting import fold_rows, set_aside
from engine.threads import thread_count
from engine.train.draw import child_seed
from engine.train.grow import Root, best_score, grow
from engine.train.monotonic import child_bounds
from engine.train.ranking import Ranked
from engine.train.sampling import root_of
from engine.train.setting import Setting


def node_splits(
    model: Model, examples: Examples, holdout: Holdout | None, tree_index: int, node: int
) -> dict[str, Any]:
    """Each feature's best split at a node, found by growing a stump there, in the order growth ranks them.

    A feature that is constant at the node, or has no cut that the limits allow, is not listed.
    `missing` is the position of a child, since only the chosen split's children have ids.
    """
    tree = model.tree(tree_index)
    if not 0 <= node < len(tree.n_children):
        raise InputError("no_such_node", f"node must be from 0 to {len(tree.n_children) - 1}, not {node}.")
    ranked, params = _as_trained(model, examples, holdout)
    setting = Setting.of(ranked, None, params)
    root = _root_at(setting, replace(model, body=tree), root_of(setting, tree_index), node)
    setting = setting.for_stumps()

    impurity = float(tree.outcomes.impurity[node])
    items, scores = [], []
    for position, feature in enumerate(model.features):
        pool = np.array([position])
        stump = grow(setting, [root], pool=pool)
        if stump.n_children[0]:
            split = describe_split(stump, 0, model.features) | {"missing": int(stump.missing_child[0])}
            gain = float(stump.gain[0])
            item = {
                "feature": feature.name,
                "split": split,
                "children_impurity": float(stump.cost[1:].sum()),
                "gain": gain,
            }
            if params.criterion == "gain_ratio":
                item["gain_ratio"] = gain / max(entropy(stump.outcomes.weight[1:]), 1e-12)
            items.append(item | {"chosen": bool(tree.n_children[node] and tree.feature[node] == position)})
            scores.append(best_score(setting, root, pool))
    return {"impurity": impurity, "items": _best_first(items, scores)}


def pruning_table(
    model: Model, examples: Examples, holdout: Holdout | None, cv: Folds | None, scoring: str | None = None
) -> dict[str, Any]:
    """`items` holds `{alpha, leaves, impurity, score, std}` for each step of the cost-complexity path."""
    model.tree(0)
    ranked, params = _as_trained(model, examples, holdout)
    if isinstance(params, ForestParams):
        raise InputError("not_a_single_tree", "A forest has no one pruning path. Search over ccp_alpha.")
    scoring = check_scoring(scoring, model.task)
    folds, _ = fold_rows(ranked.examples, cv or Folds(min(Folds.folds, max(len(ranked.examples), 2))))
    items, best_alpha = pruning_steps(ranked, params, folds, scoring, thread_count(None))
    return {"scoring": scoring, "best_alpha": best_alpha, "items": items}


def _as_trained(model: Model, examples: Examples, holdout: Holdout | None) -> tuple[Ranked, AnyTreeParams]:
    if model.boosting:
        message = "A boosted tree fits the errors of those before it, not the table. See its learning curve."
        raise InputError("not_for_boosting", message)
    train = set_aside(examples, holdout).train
    if train.features != model.features or train.classes != model.classes:
        raise InputError("other_rows", "These are not the rows that the model was trained on.")
    params = make_params(model.algorithm, model.params, model.features, model.classes)
    return Ranked.of(train, thread_count(None)), cast(AnyTreeParams, params)


def _root_at(setting: Setting, model: Model, root: Root, node: int) -> Root:
    """The rows, seed and monotonic bounds that `node` had as it grew."""
    tree = model.trees
    leaves = Predictor(model).leaves(setting.ranked.examples.values[root.rows])[0]
    inside = _subtree(tree, node)[leaves]
    if np.count_nonzero(inside) != tree.n_samples[node]:
        raise InputError("other_rows", "These are not the rows that the model was trained on.")
    path = [node]
    while path[-1]:
        path.append(int(tree.parent[path[-1]]))
    seed, bounds, values = root.seed, np.array(root.bounds)[:, None], tree.outcomes.outputs()[:, -1]
    for step in reversed(path[:-1]):
        parent = tree.parent[step : step + 1]
        first = int(tree.first_child[parent[0]])
        seed = child_seed(seed, step - first)
        if setting.directions is not None:
            directions = setting.directions[tree.feature[parent]]
            bounds = child_bounds(bounds, directions, tree.threshold[parent], values[first : first + 2])[
                :, [step - first]
            ]
    return Root(
        root.rows[inside], None if root.weights is None else root.weights[inside], seed, tuple(bounds[:, 0])
    )


def _subtree(tree: Trees, node: int) -> Mask:
    marks = np.zeros(len(tree.n_children), bool)
    start, stop = node, node + 1
    while start < stop:  # a subtree's nodes at one depth are adjacent
        marks[start:stop] = True
        start, stop = tree.first_child[start], tree.first_child[stop - 1] + tree.n_children[stop - 1]
    return marks


def _best_first(items: list[dict[str, Any]], scores: list[float]) -> list[dict[str, Any]]:
    merit = np.array(scores)
    if items and "gain_ratio" in items[0]:  # only those of at least average gain compete on their ratio
        competing = merit >= merit.mean() - 1e-9 * np.abs(merit).max()
        merit = np.array([item["gain_ratio"] for item in items]) + 2 * competing
    # The chosen split won its ties.
    merit += 1e-9 * np.abs(merit).max(initial=1e-300) * np.array([item["chosen"] for item in items])
    return [items[position] for position in (-merit).argsort(kind="stable")]
