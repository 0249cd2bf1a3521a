"""SHAP values beside the shap package's, on the very same trees: python -m benchmarks.shap_values [WORD]

Namu trains each model and hands its arrays to shap. Both give every class's values, and since shap uses one
thread, Namu is timed on one too.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import shap

from benchmarks.tables import made_up_tables, real_tables
from benchmarks.timing import duration, heading, race, ratio, row, wanted
from engine.arrays import Floats
from engine.data.examples import Examples
from engine.explain.shap import Explainer
from engine.model.model import Model
from engine.predict import Predictor
from engine.selection.experiment import run_experiment

TRAINING_ROWS, EXPLAINED_ROWS = 10_000, 200


def in_shap(model: Model) -> shap.TreeExplainer:
    def arrays() -> Iterator[dict[str, np.ndarray]]:
        for tree in map(model.tree, range(len(model.trees))):
            is_branch = tree.n_children > 0
            yield {
                "children_left": np.where(is_branch, tree.first_child, -1),
                "children_right": np.where(is_branch, tree.first_child + 1, -1),
                "children_default": np.where(is_branch, tree.first_child + tree.missing_child, -1),
                "features": np.where(is_branch, tree.feature, -2),
                "thresholds": tree.threshold,
                "values": tree.outcomes.outputs() / (1 if model.boosting else len(model.trees)),
                "node_sample_weight": tree.outcomes.weight,
            }

    return shap.TreeExplainer({"trees": list(arrays())}, feature_perturbation="tree_path_dependent")


def all_shares(explainer: Explainer, model: Model, values: Floats) -> Floats:
    """(rows, features, outputs)"""
    outputs = [int(model.classes is not None)] if model.boosting else range(len(model.classes or [0]))
    return np.dstack([explainer.shares(values, each).contributions for each in outputs])


def measure(name: str, model: Model, values: Floats) -> None:
    peer, alone = in_shap(model), values[:1]
    explainer, on_every_core = Explainer(model, 1), Explainer(model)
    all_shares(explainer, model, alone)  # loads the kernels
    batch = race(
        namu=lambda: all_shares(explainer, model, values),
        every_core=lambda: all_shares(on_every_core, model, values),
        shap=lambda: peer.shap_values(values, check_additivity=False),
    )
    # One row is explained for its predicted class, as the route does.
    predicted = Predictor(model).outputs(alone).argmax() if model.classes else 0
    single = race(
        namu=lambda: explainer.shares(alone, predicted),
        shap=lambda: peer.shap_values(alone, check_additivity=False),
    )
    ours = batch["namu"].result
    row(
        name,
        duration(batch["namu"]),
        ratio(batch["shap"], batch["namu"]),
        ratio(batch["shap"], batch["every_core"]),
        duration(single["namu"]),
        ratio(single["shap"], single["namu"]),
        f"{np.abs(ours - batch['shap'].result.reshape(ours.shape)).max() / np.abs(ours).max():.0e}",
    )


def drift(depth: int) -> None:
    """A chain that tests a new feature at each step, and the row that goes to its end."""
    table = np.eye(depth + 1)[:, :depth]
    model = run_experiment(
        Examples.from_frame(table, np.arange(depth + 1) / depth, "regression"), "tree", {}
    ).model
    peer, outputs = in_shap(model), Predictor(model).outputs(table)
    bases, contributions = Explainer(model).shares(table)
    theirs = peer.expected_value + peer.shap_values(table, check_additivity=False).sum(axis=1)
    errors = (np.abs(sums - outputs).max() for sums in (bases + contributions.sum(axis=1), theirs))
    row(model.trees.depth.max(), *(f"{error:.0e}" for error in errors))


if __name__ == "__main__":
    for algorithm in ("random_forest", "gradient_boosting"):
        heading(
            algorithm,
            f"{EXPLAINED_ROWS} rows",
            "vs shap",
            "on every core",
            "1 row",
            "vs shap",
            "largest relative difference",
        )
        for table in chain(made_up_tables(), real_tables()):
            task = "regression" if table.regression else "classification"
            drawn = np.random.default_rng(0).permutation(len(table.target))[:TRAINING_ROWS]
            rows = Examples.from_frame(table.as_numbers()[drawn], table.target[drawn], task)
            if algorithm == "random_forest" or len(rows.classes or ()) <= 2:
                measure(table.name, run_experiment(rows, algorithm, {}).model, rows.values[:EXPLAINED_ROWS])
    if wanted("depth"):
        heading("depth", "error in Namu's sums", "in shap's")
        for depth in (20, 60, 100):
            drift(depth)
