"""Why a model answers each row as it does: the path through a tree, and each feature's share."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints
from engine.errors import InputError
from engine.explain.conditions import branch_condition
from engine.explain.shap import Explainer
from engine.explain.wording import Wording, decoded
from engine.model.model import Linear
from engine.model.trees import Trees
from engine.predict import Predictor

# What one call may cost: the kernel's steps, and the contributions and path steps in its answer.
_MOST_STEPS = 10**10
_MOST_ENTRIES = 1_000_000


def explain_rows(
    predictor: Predictor,
    explainer: Explainer,
    wording: Wording,
    values: Floats,
    position: int | None = None,
    index: int = 0,
) -> dict[str, Any]:
    """`scale`, and an item for each row about the class at `position`, by default the predicted one.

    The path is the one through tree `index`.
    """
    model = predictor.model
    tree = None if isinstance(model.body, Linear) and not index else model.tree(index)
    entries = len(model.features) + (0 if tree is None else int(tree.depth[-1]))
    most_rows = max(1, min(_MOST_STEPS // explainer.steps_a_row, _MOST_ENTRIES // entries))
    if len(values) > most_rows:
        message = f"This model explains up to {most_rows:,} rows at a time, not {len(values):,}."
        raise InputError("too_many_rows", f"{message} Send them in parts.")

    outputs = predictor.outputs(values)
    classes = np.zeros(len(values), np.intp)
    if model.classes:
        classes[:] = predictor.decisions(outputs) if position is None else position
    base_values, contributions = explainer.shares(values, classes)
    if explainer.scale in ("value", "probability"):
        explained = outputs[np.arange(len(values)), classes] if model.classes else outputs
    elif model.boosting:
        explained = _of_classes(predictor.scores(values), classes, explainer.scale == "log_odds")
    else:
        explained = base_values + contributions.sum(axis=1)

    names = [feature.name for feature in model.features]
    columns = {
        "prediction": predictor.predictions(outputs),
        "class": [model.classes[each] if model.classes else None for each in classes.tolist()],
        "output": explained.tolist(),
        "base_value": base_values.tolist(),
        "contributions": [dict(zip(names, row, strict=True)) for row in contributions.tolist()],
        "path": [[]] * len(values) if tree is None else _paths(wording, tree, values),
    }
    items = [dict(zip(columns, item, strict=True)) for item in zip(*columns.values(), strict=True)]
    return {"scale": explainer.scale, "items": items}


def _of_classes(scores: Floats, classes: Ints, log_odds: bool) -> Floats:
    if log_odds:
        return np.where(classes, scores[:, 0], 0 - scores[:, 0])
    return scores[np.arange(len(scores)), classes]


def _paths(wording: Wording, tree: Trees, values: Floats) -> list[list[dict[str, Any]]]:
    @cache
    def edge(child: int) -> tuple[int, int, str]:
        condition = branch_condition(tree, child)
        return (
            int(tree.parent[child]),
            condition.feature,
            wording.test(condition) or wording.condition(condition),
        )

    paths, leaves = [], Predictor(replace(wording.model, body=tree, boosting=None), 1).leaves(values)[0]
    for row, child in zip(values.tolist(), leaves.tolist(), strict=True):
        path = []
        while child:
            node, position, text = edge(child)
            feature = wording.model.features[position]
            if (value := decoded(feature, row[position])) is None:
                text = f"{wording.name(feature.name)} is missing"
            path.append({"node": node, "child": child, "feature": feature.name, "value": value, "text": text})
            child = node
        paths.append(path[::-1])
    return paths
