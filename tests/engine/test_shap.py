"""SHAP values, against Shapley's own sum over every coalition."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from engine.data.examples import Examples
from engine.explain.importance import shap_importances
from engine.explain.shap import Explainer
from engine.model.format import dumps, loads
from engine.predict import Predictor
from tests.engine.explained import MODELS, child_taken, model_and_rows
from tests.engine.tables import trained


def expected_output(trees, node, row, known):
    """Features that are not known follow every branch, in the training rows' proportions."""
    if not trees.n_children[node]:
        return trees.outcomes.outputs()[node]
    if trees.feature[node] in known:
        return expected_output(trees, child_taken(trees, node, row), row, known)
    children, weight = trees.first_child[node] + np.arange(trees.n_children[node]), trees.outcomes.weight
    return sum(weight[child] / weight[node] * expected_output(trees, child, row, known) for child in children)


def worth(model, row, known):
    by_tree = np.array([expected_output(model.trees, root, row, known) for root in model.trees.roots])
    if not model.boosting:
        return by_tree.mean(axis=0)
    scores = model.boosting.baseline + by_tree.reshape(-1, len(model.boosting.baseline)).sum(axis=0)
    return np.array([-scores[0], scores[0]]) if model.boosting.link == "logit" else scores


def shapley(model, row):
    """The empty coalition's worth, and (features, outputs)."""
    n = len(row)
    worths = {
        frozenset(known): worth(model, row, known)
        for size in range(n + 1)
        for known in combinations(range(n), size)
    }
    values = [
        sum(
            (worths[known | {feature}] - worths[known]) / n / math.comb(n - 1, len(known))
            for known in worths
            if feature not in known
        )
        for feature in range(n)
    ]
    return worths[frozenset()], np.array(values)


@pytest.mark.parametrize("name", [name for name in MODELS if "logistic" not in name])
def test_the_values_are_shapleys(name):
    model, rows = model_and_rows(name)
    values = np.vstack([rows.values[:4], np.full(5, np.nan)])
    bases, contributions = map(np.array, zip(*(shapley(model, row) for row in values), strict=True))
    assert np.abs(contributions).max() > 0.01
    for position in range(len(model.classes or [0])):
        shares = Explainer(model).shares(values, position)
        assert_allclose(shares.base_values, bases[:, position], rtol=0, atol=1e-12)
        assert_allclose(shares.contributions, contributions[:, :, position], rtol=0, atol=1e-12)
    assert_allclose(
        shap_importances(Explainer(model), values), np.abs(contributions).mean(axis=(0, 2)), atol=1e-12
    )


@pytest.mark.parametrize("name", ["logistic", "logistic of three"])
def test_a_logistic_models_values_add_up_to_its_log_odds(name):
    model, rows = model_and_rows(name)
    every = [Explainer(model).shares(rows.values, position) for position in range(len(model.classes))]
    scores = np.array([shares.base_values + shares.contributions.sum(axis=1) for shares in every]).T
    chances = (
        1 / (1 + np.exp(-scores)) if len(every) == 2 else np.exp(scores) / np.exp(scores).sum(1)[:, None]
    )
    assert_allclose(chances, Predictor(model).outputs(rows.values), rtol=1e-12)
    assert not every[0].contributions[np.isnan(rows.values)].any()


@pytest.mark.parametrize(("depth", "n_features"), [(100, 100), (100, 3), (400, 400), (1200, 1)])
def test_the_values_add_up_in_a_deep_tree(depth, n_features):
    """Each split takes off one row."""
    if n_features == depth:
        table, target = np.eye(depth + 1)[:, :depth], np.random.default_rng(0).random(depth + 1)
    else:
        table, target = np.arange(depth + 1.0)[:, None].repeat(n_features, 1), np.arange(depth + 1) % 2
    model = trained(
        Examples.from_frame(table, target, "regression"), max_features=None if n_features > 3 else 1
    )
    assert model.trees.depth.max() == depth
    values = np.vstack([table[::7], np.random.default_rng(1).permuted(table, axis=0)[:30], table.max(axis=0)])
    bases, contributions = Explainer(model).shares(values)
    assert_allclose(bases + contributions.sum(axis=1), Predictor(model).outputs(values), rtol=0, atol=1e-11)


def test_features_that_do_the_same_in_a_deep_tree_get_the_same():
    """The one leaf that is not 0 needs all 100 features, so a row that has none of them is symmetric."""
    model = trained(Examples.from_frame(np.eye(101)[:, :100], np.arange(101) == 100, "regression"))
    assert model.trees.depth.max() == 100
    halves = replace(model.trees.outcomes, weight=0.5 ** model.trees.depth.astype(float))
    model = replace(model, body=replace(model.trees, outcomes=halves))
    assert_allclose(Explainer(model).shares(np.zeros((1, 100))).contributions, 0.01, rtol=1e-11)


def test_a_large_common_part_of_the_targets_costs_no_accuracy():
    model, rows = model_and_rows("regression")
    shifted = trained(replace(rows, target=rows.target + 1e9), **MODELS["regression"][2])
    near, far = (Explainer(each).shares(rows.values).contributions for each in (model, shifted))
    assert_allclose(far, near, atol=1e-6)


def test_no_batch_thread_or_file_changes_a_bit():
    model, rows = model_and_rows("forest")
    values, classes = np.tile(rows.values, (20, 1)), np.arange(20 * len(rows)) % 3
    together = Explainer(model, n_jobs=3).shares(values, classes).contributions
    for row in (0, 1, 200, len(values) - 1):
        alone = Explainer(loads(dumps(model)), n_jobs=1).shares(values[row : row + 1], classes[row])
        assert_array_equal(alone.contributions[0], together[row])


def test_a_tree_with_no_split_gives_no_feature_anything():
    for task in ("classification", "regression"):
        shares = Explainer(trained(Examples.from_frame(np.ones((4, 2)), [0, 0, 0, 1], task))).shares(
            np.ones((1, 2))
        )
        assert shares.base_values.tolist() == [0.75 if task == "classification" else 0.25]
        assert not shares.contributions.any()
