import tracemalloc
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from engine.data.examples import Examples
from engine.errors import InputError
from engine.model.format import dumps, loads
from engine.predict import Predictor
from engine.selection.experiment import run_experiment
from engine.selection.plans import Folds
from tests.engine.tables import mixed_examples, seeds, trained


def boosted(examples, threads=1, **params):
    return trained(examples, "gradient_boosting", threads, **{"max_iter": 8} | params)


def outputs(model, values):
    return Predictor(loads(dumps(model))).outputs(values)


def few_values(n_rows=4000):
    """Each value has a bin of its own, so any library's bins are the same."""
    rng = np.random.default_rng(0)
    table = rng.integers(0, 100, (n_rows, 5)).astype(float)
    target = table[:, 0] * table[:, 1] / 100 + 20 * np.sin(table[:, 2] / 10) + rng.normal(0, 5, n_rows)
    table[rng.random(table.shape) < 0.05] = np.nan
    return table, target


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"l2_regularization": 30.0, "learning_rate": 0.3},
        {"max_leaf_nodes": None, "max_depth": 4},
        {"max_leaf_nodes": 90, "min_samples_leaf": 5},
        {"interaction_cst": [[0, 1], [1, 2]]},
        {"interaction_cst": "pairwise"},
        {"loss": "poisson"},
    ],
)
def test_regression_is_scikit_learns(params):
    table, target = few_values()
    target, weights = np.abs(target), np.random.default_rng(1).uniform(0.5, 2, len(target))
    theirs = HistGradientBoostingRegressor(max_iter=8, **params).fit(table, target, weights)
    model = boosted(Examples.from_frame(table, target, "regression", weights), **params)
    np.testing.assert_allclose(outputs(model, table), theirs.predict(table), rtol=1e-5)


def test_two_classes_are_scikit_learns():
    table, target = few_values()
    theirs = HistGradientBoostingClassifier(max_iter=8, max_leaf_nodes=12).fit(table, target > 25)
    model = boosted(Examples.from_frame(table, target > 25, "classification"), max_leaf_nodes=12)
    np.testing.assert_allclose(outputs(model, table), theirs.predict_proba(table), atol=1e-6)


@settings(max_examples=25)
@given(seeds)
def test_the_stored_trees_send_each_row_where_training_did(seed):
    criterion, loss = [("gini", "log_loss"), ("poisson", "poisson"), ("poisson", "absolute_error")][seed % 3]
    examples = mixed_examples(seed, 40 + seed % 900, criterion, weighted=seed % 5 < 2)
    model = boosted(examples, loss=loss, max_bins=2 + seed % 40, min_samples_leaf=1 + seed % 7, max_iter=3)
    trees, leaves = model.trees, Predictor(loads(dumps(model))).leaves(examples.values)
    is_leaf = trees.n_children == 0
    weights = None if examples.weights is None else np.tile(examples.weights, len(trees))
    np.testing.assert_array_equal(np.bincount(leaves.ravel())[is_leaf], trees.n_samples[is_leaf])
    np.testing.assert_allclose(np.bincount(leaves.ravel(), weights)[is_leaf], trees.outcomes.weight[is_leaf])
    assert trees.n_samples.min() >= 1 + seed % 7
    assert trees.tree_sizes.max() <= 61


def test_a_first_trees_impurity_is_its_targets_variance():
    table, target = few_values()
    model = boosted(Examples.from_frame(table, target, "regression"), max_iter=1)
    leaves = Predictor(model).leaves(table)[0]
    assert model.trees.outcomes.value[0] == 0
    for node in [0, *np.unique(leaves)]:
        assert model.trees.outcomes.impurity[node] == pytest.approx(
            target[(leaves == node) | (node == 0)].var()
        )


@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 2), ("gini", 4), ("squared_error", None)])
def test_threads_change_no_byte(criterion, n_classes):
    examples = mixed_examples(2, 30_000, criterion, weighted=True, n_classes=n_classes)
    assert (
        len({dumps(boosted(examples, threads, max_iter=4, max_features=0.6)) for threads in (1, 2, 5)}) == 1
    )


@pytest.mark.parametrize("seed", [2, 3])
def test_threads_change_no_weighted_quantile(seed):
    examples = mixed_examples(seed, 30_000, "poisson", weighted=True)
    examples = replace(examples, target=examples.target.round())
    assert dumps(boosted(examples, 1, loss="absolute_error")) == dumps(
        boosted(examples, 3, loss="absolute_error")
    )


def test_heaps_of_round_values_leave_bins_for_the_whole_range():
    rng = np.random.default_rng(0)
    values = rng.integers(200, size=20_000) + (rng.random(20_000) < 0.05) * rng.random(20_000)
    examples = Examples.from_frame(values[:, None], values, "regression")
    model = boosted(examples, max_iter=1, learning_rate=1, max_leaf_nodes=None, early_stopping=False)
    assert np.abs(outputs(model, examples.values) - values).max() < 2.5


def test_an_unlimited_tree_holds_few_histograms():
    rng = np.random.default_rng(0)
    examples = Examples.from_frame(rng.random((4000, 100)), rng.random(4000), "regression")
    tracemalloc.start()
    model = boosted(examples, max_iter=1, max_leaf_nodes=None, min_samples_leaf=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(model.trees.n_children) > 7000
    assert peak < 150 * 2**20


def test_outliers_that_no_round_can_mend_do_not_stop_it_early():
    table, target = few_values()
    target[::100] = 999_999_999
    model = boosted(
        Examples.from_frame(table, target, "regression"),
        loss="absolute_error",
        max_iter=40,
        early_stopping=True,
        validation_fraction=None,
    )
    assert len(model.trees) == 40


def test_a_count_of_very_little_weight_gives_a_finite_model():
    examples = Examples.from_frame([[0.0], [1.0]], [1.0, 0.0], "regression", [1e-12, 1e12])
    assert outputs(boosted(examples, loss="poisson"), examples.values) == pytest.approx(
        [1e-24] * 2, rel=1e-3, abs=0
    )


def test_a_wide_table_finds_its_one_feature_on_any_threads():
    table = np.random.default_rng(0).random((600, 900))
    examples = Examples.from_frame(table, table[:, 777] > 0.5, "classification")
    one, other = (boosted(examples, threads, max_iter=2) for threads in (1, 3))
    assert dumps(one) == dumps(other)
    assert (one.trees.feature[one.trees.roots] == 777).all()


def test_classes_that_grow_in_several_batches_are_all_learned():
    rng = np.random.default_rng(0)
    labels = rng.integers(40, size=4000)
    table = np.column_stack([labels + rng.random(4000) / 2, rng.random((4000, 29))])
    model = boosted(Examples.from_frame(table, labels, "classification"), 2, max_iter=3)
    assert (outputs(model, table).argmax(axis=1) == labels).mean() > 0.9


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_search_over_rounds_scores_what_each_would_alone(early_stopping):
    examples = mixed_examples(4, 900, "gini", n_classes=3)
    shared = {"early_stopping": early_stopping, "n_iter_no_change": 2, "learning_rate": 0.5}
    options = {"cv": Folds(2), "scoring": "log_loss"}
    candidates = [{"max_iter": rounds} for rounds in (20, 1, 5)]
    search = run_experiment(examples, "gradient_boosting", shared, candidates=candidates, **options).search
    for result in search.results:
        alone = run_experiment(examples, "gradient_boosting", shared | result["params"], **options)
        assert result["scores"] == alone.metrics["cv"]["scores"]


@pytest.mark.parametrize("scale", [1, 1e-9])
def test_early_stopping_waits_that_many_rounds_after_the_best(scale):
    table, target = few_values(1500)
    examples = Examples.from_frame(table, target * scale, "regression")
    model = boosted(examples, max_iter=500, early_stopping=True, n_iter_no_change=7, learning_rate=0.3)
    curve = model.boosting.learning_curve
    assert 12 < len(model.trees) == curve["n_iter"] == np.argmin(curve["validation"]) + 7 < 500
    assert len(curve["train"]) == len(curve["validation"]) == curve["n_iter"] + 1
    assert model.trees.n_samples[0] == 1350


def test_the_training_curve_ends_at_the_models_loss():
    examples = mixed_examples(6, 800, "gini", weighted=True, n_classes=3)
    metrics = run_experiment(examples, "gradient_boosting", {"max_iter": 5}).metrics
    assert metrics["learning_curve"]["train"][-1] == pytest.approx(metrics["train"]["log_loss"])


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_quantile_has_that_share_of_new_rows_below_it(quantile):
    rng = np.random.default_rng(0)
    table = rng.random((12_000, 1))
    target = 10 * table[:, 0] + rng.exponential(1 + table[:, 0])
    examples = Examples.from_frame(table[:6000], target[:6000], "regression")
    model = boosted(examples, loss="quantile", quantile=quantile, max_iter=80, max_leaf_nodes=8)
    for half in (table[6000:, 0] < 0.5, table[6000:, 0] >= 0.5):
        assert (target[6000:] <= outputs(model, table[6000:]))[half].mean() == pytest.approx(
            quantile, abs=0.03
        )


@pytest.mark.parametrize("loss", ["log_loss", "squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_monotonic_feature_never_turns_back(loss, direction):
    examples = mixed_examples(
        8, 1500, "gini" if loss == "log_loss" else "poisson", weighted=True, n_classes=2
    )
    examples = replace(examples, values=examples.values * [direction, 1, 1, 1, 1])
    model = boosted(
        examples, loss=loss, monotonic_cst={"smooth": direction}, l2_regularization=1.0 + direction
    )
    grid = examples.values[:200].repeat(60, axis=0)
    grid[:, 0] = np.tile(np.linspace(-3, 3, 60), 200)
    steps = np.diff(Predictor(model).scores(grid).reshape(200, 60)) * direction
    assert steps.min() >= -1e-12
    assert steps.max() > 0.01


def test_more_levels_than_bins_keep_the_common_ones():
    rng = np.random.default_rng(0)
    codes = np.append(rng.integers(10, size=3000), np.arange(10, 1000))
    examples = Examples.from_frame(
        pl.DataFrame({"level": codes.astype(str)}), np.where(codes < 10, codes % 2, 0.5), "regression"
    )
    predicted = outputs(boosted(examples, max_iter=60), examples.values)
    np.testing.assert_allclose(predicted, examples.target, atol=0.01)


@pytest.mark.parametrize(
    ("table", "target"),
    [([[1.0]], [3.5]), ([[np.nan]] * 50, range(50)), ([[row] for row in range(50)], [1234.56] * 50)],
)
def test_nothing_to_learn_gives_the_mean(table, target):
    examples = Examples.from_frame(np.array(table), np.array(target), "regression")
    model = boosted(examples, early_stopping=True, validation_fraction=None, min_samples_leaf=1)
    assert model.trees.tree_sizes.max() == 1
    assert outputs(model, examples.values)[0] == pytest.approx(np.mean(target), rel=1e-15)


@pytest.mark.parametrize("scale", [1e-60, 1e90])
def test_the_scale_of_targets_and_weights_changes_no_split(scale):
    table, target = few_values(1000)
    usual = boosted(Examples.from_frame(table, target, "regression"))
    scaled = boosted(Examples.from_frame(table, target * scale, "regression", np.full(1000, 1e-30)))
    np.testing.assert_allclose(outputs(scaled, table) / scale, outputs(usual, table), rtol=1e-6)


def test_a_rare_class_does_not_make_it_diverge():
    rng = np.random.default_rng(0)
    table = rng.random((6000, 4))
    labels = np.where(rng.random(6000) < 0.002, 2, table[:, 0] > rng.random(6000))
    curve = boosted(Examples.from_frame(table, labels, "classification"), max_iter=30).boosting.learning_curve
    assert (np.diff(curve["train"]) < 0).all()


@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"loss": "log_loss"}, "regression"),
        ({"loss": "quantile"}, "needs quantile"),
        ({"quantile": 0.9}, "needs loss"),
        ({"loss": "poisson"}, "0 or more"),
        ({"interaction_cst": [["x0", "x9"]]}, "x9"),
        ({"max_bins": 256}, "max_bins"),
    ],
)
def test_bad_parameters_are_named(params, named):
    with pytest.raises(InputError, match=named):
        boosted(Examples.from_frame(*few_values(100), "regression"), **params)
