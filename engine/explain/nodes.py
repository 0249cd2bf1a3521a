"""A tree as a flat list of plain nodes, in the user's own names, levels and dates."""

from typing import Any

import numpy as np

from engine.data.columns import Feature, iso_datetime
from engine.explain.verdicts import Verdicts
from engine.model.model import Model
from engine.model.trees import PRESENT, Trees
from engine.params import MANY_LEVELS


def tree_nodes(model: Model, index: int = 0, max_depth: int | None = None) -> list[dict[str, Any]]:
    """The root first. A branch at `max_depth` is shown as a leaf, with `truncated` set."""
    whole = tree = model.tree(index)
    if max_depth is not None:
        tree = whole.pruned((whole.n_children > 0) & (whole.depth < max_depth))

    verdicts = Verdicts(model, tree)
    predictions = verdicts.predictions(np.arange(len(tree.n_children)))
    columns = (tree.depth, tree.n_samples, tree.outcomes.impurity, tree.first_child, tree.n_children)
    nodes = []
    for node, (depth, n_samples, impurity, first_child, n_children) in enumerate(
        zip(*(column.tolist() for column in columns), strict=True)
    ):
        nodes.append(
            {
                "id": node,
                "depth": depth,
                "n_samples": n_samples,
                "impurity": impurity,
                "value": verdicts.value(node),
                "prediction": predictions[node],
                "split": describe_split(tree, node, model.features) if n_children else None,
                "children": list(range(first_child, first_child + n_children)),
            }
        )
        if depth == max_depth and whole.n_children[node]:
            nodes[-1]["truncated"] = True
    return nodes


def describe_split(tree: Trees, node: int, features: tuple[Feature, ...]) -> dict[str, Any]:
    feature = features[tree.feature[node]]
    threshold = float(tree.threshold[node])
    test: dict[str, Any]
    if feature.type == "category":
        listed = slice(*tree.level_offsets[node : node + 2])
        groups: list[list[str]] = [[] for _ in range(tree.n_children[node])]
        for code, child in zip(tree.level_codes[listed], tree.level_children[listed], strict=True):
            groups[child].append(feature.levels[code])
        # Among many levels the rarest go unlisted with the missing values, so "missing" would mislead.
        only_missing = not groups[1] and len(feature.levels) <= MANY_LEVELS
        test = {"kind": "missing" if only_missing else "categories", "categories": groups}
    elif threshold == PRESENT:
        test = {"kind": "missing"}
    elif feature.type == "boolean":
        test = {"kind": "categories", "categories": [[False], [True]]}
    else:
        test = {
            "kind": "threshold",
            "threshold": iso_datetime(threshold) if feature.type == "datetime" else threshold,
        }
    return {
        "feature": feature.name,
        **test,
        "missing": int(tree.first_child[node] + tree.missing_child[node]),
    }
