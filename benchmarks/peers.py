"""The same model in each library, on every core."""

from typing import Any

import numpy as np
import ydf
from sklearn import ensemble, tree

import engine
from engine.threads import thread_count

ydf.verbose(0)


def pair(kind: str, regression: bool, **params: Any) -> tuple[Any, Any]:
    """Ours and scikit-learn's. `kind` is DecisionTree, RandomForest or ExtraTrees."""
    name = kind + ("Regressor" if regression else "Classifier")
    if kind == "DecisionTree":
        return getattr(engine, name)(**params), getattr(tree, name)(random_state=0, **params)
    return getattr(engine, name)(**params), getattr(ensemble, name)(random_state=0, n_jobs=-1, **params)


def ydf_columns(values: Any, target: Any) -> dict[str, Any]:
    return {f"x{position}": np.ascontiguousarray(column) for position, column in enumerate(values.T)} | {
        "y": target
    }


def ydf_learner(kind: str, regression: bool, n_features: int, max_depth: int = -1, n_trees: int = 100) -> Any:
    """Set to grow what scikit-learn grows: unlimited, unpruned, and on as many features a node."""
    shared = {
        "label": "y",
        "task": ydf.Task.REGRESSION if regression else ydf.Task.CLASSIFICATION,
        "max_depth": max_depth,
        "min_examples": 1,
        "num_threads": thread_count(None),
    }
    if kind == "DecisionTree":
        return ydf.CartLearner(validation_ratio=0.0, **shared)
    return ydf.RandomForestLearner(
        num_trees=n_trees,
        num_candidate_attributes=-1 if regression else int(n_features**0.5),
        compute_oob_performances=False,
        winner_take_all=False,
        **shared,
    )
