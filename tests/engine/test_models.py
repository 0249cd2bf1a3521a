"""Pruning, forests, the logistic baseline, and explaining a split."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import linear_model
from sklearn import tree as peer
from sklearn.base import clone
from sklearn.datasets import load_wine, make_friedman1
from sklearn.model_selection import cross_val_score

import engine
from engine.data.examples import Examples
from engine.errors import InputError
from engine.explain.nodes import tree_nodes
from engine.predict import Predictor
from engine.selection.experiment import run_experiment
from engine.selection.inspection import node_splits, pruning_table
from engine.selection.plans import Folds, Holdout
from tests.engine.tables import CRITERIA, assert_same_splits, mixed_examples, seeds, trained


def test_published_impurities():
    shares = [(0.3, 0.4, 0.3), (0.7, 0.2, 0.1), (0.01, 0.01, 0.98), (1, 0), (0.5, 0.5)]
    assert [round(engine.entropy(each), 3) for each in shares] == [1.571, 1.157, 0.161, 0, 1]
    counts = [(50, 50), (30, 70), (0, 100), (35, 35, 35), (0, 5, 35)]
    assert [round(engine.gini(each), 3) for each in counts] == [0.5, 0.42, 0, 0.667, 0.219]


@pytest.mark.parametrize("seed", range(5))
def test_the_pruning_path_and_importances_are_scikit_learns(seed):
    values, target = make_friedman1(400, 5, noise=1, random_state=seed)
    ours, theirs = (
        engine.DecisionTreeRegressor(min_samples_leaf=8),
        peer.DecisionTreeRegressor(min_samples_leaf=8),
    )
    path, expected = (tree.cost_complexity_pruning_path(values, target) for tree in (ours, theirs))
    np.testing.assert_allclose(path.ccp_alphas, expected.ccp_alphas, rtol=1e-7)
    np.testing.assert_allclose(path.impurities, expected.impurities, rtol=1e-7)
    for alpha, leaves in zip(path.ccp_alphas, path.leaves, strict=True):
        assert ours.set_params(ccp_alpha=alpha).fit(values, target).get_n_leaves() == leaves
    ours, theirs = (tree.set_params(ccp_alpha=0.1).fit(values, target) for tree in (ours, theirs))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


def test_cross_validated_pruning_takes_the_best_row_of_the_table():
    examples = mixed_examples(5, 600, "gini", n_classes=2)
    outcome = run_experiment(examples, "tree", {"ccp_alpha": "cv"}, cv=Folds())
    table = pruning_table(outcome.model, examples, None, Folds())
    [row] = [
        row
        for row in table["items"]
        if row["alpha"] == outcome.model.params["ccp_alpha"] == table["best_alpha"]
    ]
    assert row["score"] == pytest.approx(max(row["score"] for row in table["items"]))
    assert row["score"] == pytest.approx(outcome.metrics["cv"]["mean"])
    assert (
        row["leaves"]
        == np.count_nonzero(outcome.model.trees.n_children == 0)
        < table["items"][0]["leaves"] / 2
    )


@settings(max_examples=25)
@given(
    seed=seeds,
    criterion=st.sampled_from(CRITERIA),
    params=st.sampled_from(
        [{}, {"splitter": "random"}, {"monotonic_cst": {"smooth": 1}}, {"min_weight_fraction_leaf": 0.05}]
    ),
)
def test_the_first_split_listed_at_a_node_is_the_one_it_made(seed, criterion, params):
    examples, holdout = mixed_examples(seed, 120, criterion, weighted=True, n_classes=2), Holdout()
    model = run_experiment(
        examples, "tree", {"criterion": criterion, "max_depth": 3, **params}, holdout=holdout
    ).model
    for node in tree_nodes(model):
        if node["split"]:
            best = node_splits(model, examples, holdout, 0, node["id"])["items"][0]
            assert best["chosen"]
            assert best["split"] | {"missing": node["children"][best["split"]["missing"]]} == node["split"]
            assert best["gain"] == pytest.approx(node["impurity"] - best["children_impurity"], abs=1e-12)


@pytest.mark.parametrize("algorithm", ["random_forest", "extra_trees"])
def test_a_smaller_forest_is_the_start_of_a_larger_one(algorithm):
    examples = mixed_examples(0, 200, "gini")
    few, many = (trained(examples, algorithm, n_estimators=count).trees for count in (3, 8))
    for index in range(3):
        assert_same_splits(few.tree(index), many.tree(index))
    assert many.tree(0).threshold.tolist() != many.tree(1).threshold.tolist()


def test_rows_never_out_of_bag_are_left_out():
    values = np.arange(200.0)[:, None]
    examples = Examples.from_frame(values, values[:, 0] + 1000, "regression")
    oob = run_experiment(examples, "random_forest", {"n_estimators": 1}).metrics["oob"]
    assert 50 < oob["n_rows"] < 100
    assert 0.99 < oob["r2"] < 1


def test_max_samples_and_class_weight_shape_each_bootstrap():
    examples = Examples.from_frame(np.arange(1000)[:, None], np.arange(1000) < 100, "classification")
    for class_weight, share in (
        (None, 0.1),
        ("balanced", 0.5),
        ("balanced_subsample", 0.5),
        ({"true": 3}, 0.25),
    ):
        trees = trained(
            examples, "random_forest", n_estimators=20, max_samples=0.5, class_weight=class_weight
        ).trees
        roots = trees.outcomes.dense()[trees.roots]
        np.testing.assert_allclose(roots.sum(axis=1), 500)
        assert roots[:, 1].mean() / 500 == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize("algorithm", ["random_forest", "extra_trees"])
@pytest.mark.parametrize("params", [{}, {"max_depth": 4}], ids=str)
def test_intervals_cover_what_they_claim(algorithm, params):
    values, target = make_friedman1(8000, 5, noise=1, random_state=0)
    examples = Examples.from_frame(values, target, "regression")
    metrics = run_experiment(
        examples, algorithm, {"n_estimators": 60, **params}, holdout=Holdout(0.5)
    ).metrics
    for claimed, held in metrics["test"]["interval_coverage"].items():
        assert -0.025 < held - float(claimed) < 0.06  # calibrated on fewer trees, they err on the wide side


@pytest.mark.parametrize("algorithm", ["tree", "id3", "random_forest", "logistic"])
def test_a_row_alone_gets_the_bits_that_it_gets_in_a_batch(algorithm):
    examples = mixed_examples(2, 1000, "gini", n_classes=4)
    predictor = Predictor(trained(examples, algorithm))
    alone = np.vstack([predictor.outputs(row[None]) for row in examples.values[::7]])
    np.testing.assert_array_equal(alone, predictor.outputs(examples.values)[::7])
    assert predictor.outputs(examples.values[:0]).shape == (0, 4)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("params", [{}, {"C": 0.05, "class_weight": "balanced"}], ids=str)
def test_logistic_coefficients_are_scikit_learns(n_classes, params):
    values, target = load_wine(return_X_y=True)
    target, levels = target % n_classes, np.arange(len(target)) % 3
    terms = np.hstack([(values - values.mean(axis=0)) / values.std(axis=0), np.eye(3)[levels]])
    theirs = linear_model.LogisticRegression(tol=1e-10, max_iter=5000, **params).fit(terms, target)
    table = np.hstack([values.astype(object), levels.astype(str).astype(object)[:, None]])
    ours = engine.LogisticRegression(**params).fit(table, target)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    np.testing.assert_allclose(ours.predict_proba(table), theirs.predict_proba(terms), atol=1e-4)


def test_estimators_work_in_scikit_learns_cross_validation_and_agree_with_ours():
    values, target = load_wine(return_X_y=True)
    forest = engine.RandomForestClassifier(10, max_depth=3)
    ours = engine.cross_validate(forest, values, target, cv=engine.Folds(shuffle=False))
    assert cross_val_score(clone(forest), values, target).tolist() == ours["scores"]
    found = engine.search(forest, {"max_depth": [1, 3]}, values, target, cv=engine.Folds(shuffle=False))
    assert (found.best_params, found.best_score) == ({"max_depth": 3}, ours["mean"])
    np.testing.assert_array_equal(
        found.best_estimator.predict(values), forest.fit(values, target).predict(values)
    )


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_depth": 0}, "max_depth must be"),
        ({"max_depth": True}, "max_depth must be"),
        ({"min_samples_split": 1}, "min_samples_split must be"),
        ({"ccp_alpha": float("nan")}, "ccp_alpha must be"),
        ({"max_features": 9}, "there are 5 features"),
        ({"criterion": "poisson"}, "does not suit classification"),
        ({"max_dept": 3}, "Did you mean max_depth"),
        ({"class_weight": {"7": 1}}, "not one of the classes"),
        ({"monotonic_cst": {"level": 1}}, "no order"),
        ({"monotonic_cst": {"smooth": 1}}, "not 3 classes"),
        ({"monotonic_cst": {"rough": 1}}, "not a feature"),
    ],
)
def test_a_bad_parameter_is_named(params, message):
    with pytest.raises(InputError, match=message):
        trained(mixed_examples(0, 50, "gini", n_classes=3), **params)


def test_out_of_bag_scores_count_a_class_of_no_weight():
    forest = engine.RandomForestClassifier(20, oob_score=True, class_weight={0: 0})
    assert forest.fit(np.arange(100)[:, None], np.arange(100) % 2).oob_score_ == 0.5


def test_scikit_learns_everyday_settings_are_taken():
    examples = mixed_examples(0, 100, "gini")
    forest = {"n_estimators": 3, "n_jobs": -1, "random_state": None}
    outcome = run_experiment(examples, "random_forest", forest, cv=Folds(2), scoring="neg_log_loss")
    again = run_experiment(examples, "random_forest", outcome.model.params)
    assert outcome.metrics["cv"]["scoring"] == "log_loss"
    assert_same_splits(outcome.model.trees, again.model.trees)
    assert trained(examples, "logistic", penalty="l2").params["penalty"] == "l2"


def test_a_table_too_small_to_score_still_has_a_pruning_path():
    examples = Examples.from_frame(np.arange(5)[:, None], [1, 2, 4, 8, 16], "regression")
    steps = pruning_table(trained(examples), examples, None, None)["items"]
    assert [(step["leaves"], step["score"]) for step in steps] == [
        (leaves, None) for leaves in (5, 4, 3, 2, 1)
    ]
