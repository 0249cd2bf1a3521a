"""A small model of every kind, on every kind of column, for the tests of explanations."""

from functools import cache

import numpy as np

from tests.engine.tables import mixed_examples, trained

# The criterion, the number of classes, and how to train.
MODELS = {
    "tree": ("gini", 3, {"max_depth": 7}),
    "monotonic": ("gini", 2, {"max_depth": 6, "monotonic_cst": {"smooth": 1, "rounded": -1}}),
    "regression": ("squared_error", None, {"max_depth": 6}),
    "medians": ("absolute_error", None, {"criterion": "absolute_error", "max_depth": 4}),
    "id3": ("entropy", 3, {"algorithm": "id3", "max_depth": 4}),
    "forest": ("gini", 3, {"algorithm": "random_forest", "n_estimators": 3, "max_depth": 4}),
    "extra trees": ("squared_error", None, {"algorithm": "extra_trees", "n_estimators": 3, "max_depth": 4}),
    "boosting": ("gini", 2, {"algorithm": "gradient_boosting", "max_iter": 3, "min_samples_leaf": 9}),
    "boosting of three": (
        "gini",
        3,
        {"algorithm": "gradient_boosting", "max_iter": 2, "min_samples_leaf": 9},
    ),
    "boosted counts": ("poisson", None, {"algorithm": "gradient_boosting", "max_iter": 3, "loss": "poisson"}),
    "logistic": ("gini", 2, {"algorithm": "logistic"}),
    "logistic of three": ("gini", 3, {"algorithm": "logistic"}),
}


@cache
def model_and_rows(name):
    criterion, n_classes, how = MODELS[name]
    rows = mixed_examples(4, 150, criterion, weighted=True, n_classes=n_classes)
    return trained(rows, **how), rows


def child_taken(trees, node, row):
    value, first = row[trees.feature[node]], trees.first_child[node]
    if trees.n_levels[node]:
        listed = slice(*trees.level_offsets[node : node + 2])
        children = dict(zip(trees.level_codes[listed].tolist(), trees.level_children[listed], strict=True))
        return first + children.get(value, trees.missing_child[node])
    return first + (trees.missing_child[node] if np.isnan(value) else value > trees.threshold[node])
