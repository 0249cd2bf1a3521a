"""Permutation importance and partial dependence, against predicting every altered table in full."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine.data.columns import Feature
from engine.explain import altered, permutation, tree_shap
from engine.explain.dependence import grid_of, partial_dependence
from engine.explain.importance import impurity_importances
from engine.explain.permutation import permutation_losses
from engine.explain.warmup import warm_up_explanations
from engine.model.format import dumps, loads
from engine.predict import Predictor
from engine.selection.metrics import Scores
from tests.engine.explained import MODELS, model_and_rows


def outputs_with(model, values, feature, column):
    altered = values.copy()
    altered[:, feature] = column
    return Predictor(model).outputs(altered)


@pytest.mark.parametrize("name", MODELS)
def test_partial_dependence(name):
    model, rows = model_and_rows(name)
    for position, feature in enumerate(model.features):
        grid = np.append(grid_of(feature, rows.values[:, position], 70), np.nan)
        expected = [
            np.average(outputs_with(model, rows.values, position, value), axis=0, weights=rows.weights)
            for value in grid
        ]
        assert_allclose(
            partial_dependence(model, rows.values, position, grid, rows.weights), expected, rtol=1e-12
        )


@pytest.mark.parametrize("name", MODELS)
def test_permutation(name):
    model, rows = model_and_rows(name)
    scoring = "log_loss" if model.classes else "r2"
    intact, losses = permutation_losses(model, rows, scoring, repeats=2, seed=3)
    rng = np.random.default_rng(3)
    for repeat in range(2):
        order = rng.permutation(len(rows))
        for feature in range(5):
            outputs = outputs_with(model, rows.values, feature, rows.values[order, feature])
            change = Scores(rows.target, outputs, model.classes, rows.weights).metric(scoring) - intact
            assert losses[feature, repeat] == pytest.approx(change if model.classes else -change, abs=1e-12)
    assert losses[0].min() > 0


@pytest.mark.parametrize("name", ["forest", "boosting of three"])
def test_permutation_is_the_same_when_the_paths_are_too_many_to_keep(name, monkeypatch):
    model, rows = model_and_rows(name)
    _, losses = permutation_losses(model, rows, "log_loss")
    monkeypatch.setattr(permutation, "_MOST_PATHS", len(rows))
    monkeypatch.delattr(permutation, "RoutedRows")
    assert_allclose(permutation_losses(model, rows, "log_loss")[1], losses, atol=1e-12)


@pytest.mark.parametrize("name", [name for name in MODELS if "logistic" not in name])
def test_rerouted_rows_get_a_predictions_very_bits(name):
    model, rows = model_and_rows(name)
    predictor = Predictor(model)
    routed = altered.RoutedRows(predictor, rows.values)
    for feature in range(5):
        values = rows.values.copy()
        values[:, feature] = column = np.roll(values[:, feature], 7)
        sums_of = routed.sums_with(feature) or (lambda _: predictor.scores(rows.values))
        assert np.array_equal(sums_of(column), predictor.scores(values))


def test_a_grid_follows_the_rows():
    number = Feature("x")
    assert grid_of(number, np.array([3.0, 1, 3]), 5).tolist() == [1, 3]
    assert grid_of(number, np.append(np.arange(1.0, 100), 1e9), 3).tolist() == [1, 50, 99]
    assert len(grid_of(number, np.append(np.zeros(10_000), np.arange(99.0)), 20)) >= 10
    assert_allclose(grid_of(Feature("c", "category"), np.array([0, 2, 2, 1, 1, np.nan]), 2), [1, 2, np.nan])


def test_boosted_trees_count_by_how_much_they_gain():
    model, _ = model_and_rows("boosting")
    trees, gains = model.trees, np.zeros(5)
    squares = trees.outcomes.weight * trees.outcomes.impurity
    for node in np.flatnonzero(trees.n_children):
        gains[trees.feature[node]] += squares[node] - squares[trees.first_child[node] :][:2].sum()
    assert_allclose(impurity_importances(model), gains / gains.sum())


def test_no_model_makes_a_kernel_compile_again():
    for name in MODELS:
        model, rows = model_and_rows(name)
        for each in (model, loads(dumps(model))):
            warm_up_explanations(each, rows)
    kernels = (tree_shap._measure, tree_shap._credit, altered._deal_points, altered._add_leaves)
    kernels += (altered._group_by_node, altered._mark_rows, altered._reroute)
    assert {len(kernel.signatures) for kernel in kernels} == {1}
