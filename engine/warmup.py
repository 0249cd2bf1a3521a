"""Compiles the kernels, or loads them from Numba's cache, before anyone is waiting for them."""

import numpy as np

from engine.compiled import mark_compiled
from engine.data.examples import Examples
from engine.explain.nodes import tree_nodes
from engine.explain.warmup import warm_up_explanations
from engine.model.format import dumps, loads
from engine.selection.experiment import run_experiment
from engine.selection.plans import Folds, Holdout


def warm_up() -> None:
    """A few tiny trainings that between them call every kernel."""
    rng = np.random.default_rng(0)
    table = np.array([rng.random(100), rng.choice(["a", "b", "c"], 100).astype(object)], object).T
    classes = Examples.from_frame(table, rng.integers(3, size=100), "classification")
    amounts = Examples.from_frame(table, rng.random(100), "regression")
    folds, candidates = Folds(2), [{"max_leaf_nodes": 4, "ccp_alpha": 1e-9}]
    # Keys are presorted only for a feature with many values.
    run_experiment(
        Examples.from_frame(rng.random((1100, 1)), rng.random(1100), "regression"), "tree", {"max_depth": 2}
    )
    run_experiment(amounts, "tree", {"criterion": "absolute_error"})
    run_experiment(classes, "logistic", {})
    two_classes = Examples.from_frame(table, rng.integers(2, size=100), "classification")
    for most_leaves in (2, None):
        run_experiment(two_classes, "gradient_boosting", {"max_iter": 2, "max_leaf_nodes": most_leaves})
    for outcome in (
        run_experiment(classes, "id3", {}, holdout=Holdout(), cv=folds, candidates=candidates),
        run_experiment(amounts, "random_forest", {"n_estimators": 2}, cv=folds, candidates=candidates),
    ):
        tree_nodes(loads(dumps(outcome.model)))
    warm_up_explanations(outcome.model, amounts)
    mark_compiled()
