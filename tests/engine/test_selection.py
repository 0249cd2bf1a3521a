"""Holdouts, folds and metrics against scikit-learn's, and shared scores against fitting alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as peer
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split

from engine.data.examples import Examples
from engine.errors import InputError
from engine.model.format import dumps
from engine.param_rules import make_params
from engine.selection.experiment import run_experiment
from engine.selection.metrics import METRICS, Scores
from engine.selection.plans import Folds, Holdout
from engine.selection.search import score_candidates
from engine.selection.space import candidates
from engine.selection.splitting import fold_rows, holdout_rows
from engine.selection.validation import cross_validate
from engine.train.ranking import Ranked
from tests.engine.tables import CRITERIA, mixed_examples, seeds


def labelled(seed, task):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(4).repeat(rng.choice([6, 6, 11, 30], 4)))
    return Examples.from_frame(np.zeros((len(labels), 1)), labels, task), labels


@given(seed=seeds, size=st.sampled_from([0.2, 0.25, 0.5, 9]), stratify=st.booleans())
def test_holdout_rows_are_scikit_learns(seed, size, stratify):
    examples, labels = labelled(seed, "classification")
    expected = train_test_split(
        np.arange(len(labels)), test_size=size, random_state=seed, stratify=labels if stratify else None
    )
    split, _ = holdout_rows(examples, Holdout(size, stratify, seed))
    assert [rows.tolist() for rows in split] == [rows.tolist() for rows in expected]


@given(seed=seeds, n_folds=st.integers(2, 6), shuffle=st.booleans(), task=st.sampled_from(list(METRICS)))
def test_folds_are_scikit_learns(seed, n_folds, shuffle, task):
    examples, labels = labelled(seed, task)
    splitter = (KFold if task == "regression" else StratifiedKFold)(
        n_folds, shuffle=shuffle, random_state=seed if shuffle else None
    )
    folds, _ = fold_rows(examples, Folds(n_folds, shuffle, seed))
    expected = splitter.split(examples.values, labels)
    assert [[rows.tolist() for rows in fold] for fold in folds] == [
        [rows.tolist() for rows in fold] for fold in expected
    ]


def test_the_only_row_of_a_class_stays_in_training():
    examples = Examples.from_frame(np.zeros((13, 1)), list("aaaaaabbbbbbc"), "classification")
    split, notices = holdout_rows(examples, Holdout())
    folds, fold_notices = fold_rows(examples, Folds(3))
    assert all(12 in each.train and 12 not in each.test for each in [split, *folds])
    assert [notice.code for notice in notices + fold_notices] == ["rare_class"] * 2


@given(seed=seeds, n_classes=st.integers(2, 4), weighted=st.booleans())
def test_class_metrics_are_scikit_learns(seed, n_classes, weighted):
    rng = np.random.default_rng(seed)
    target = np.append(np.arange(n_classes), rng.integers(n_classes, size=30))
    counts = rng.integers(3, size=(len(target), n_classes)) + np.eye(n_classes)[0]
    chances = counts / counts.sum(axis=1, keepdims=True)
    weights = rng.uniform(0.1, 2, len(target)) if weighted else None
    report = Scores(target.astype(float), chances, range(n_classes), weights).report()
    guesses, options = chances.argmax(axis=1), {"sample_weight": weights}
    expected = {
        "accuracy": peer.accuracy_score(target, guesses, **options),
        "balanced_accuracy": peer.balanced_accuracy_score(target, guesses, **options),
        "log_loss": peer.log_loss(target, chances, **options),
        "roc_auc": peer.roc_auc_score(
            target, chances[:, 1] if n_classes == 2 else chances, multi_class="ovr", **options
        ),
    }
    for average in ("macro", "weighted"):
        rates = peer.precision_recall_fscore_support(
            target, guesses, average=average, zero_division=0, **options
        )
        expected |= {
            f"{name}_{average}": rate
            for name, rate in zip(("precision", "recall", "f1"), rates, strict=False)
        }
    assert {name: report[name] for name in METRICS["classification"]} == pytest.approx(expected)
    np.testing.assert_allclose(report["confusion_matrix"], peer.confusion_matrix(target, guesses, **options))


@given(seed=seeds, weighted=st.booleans())
def test_regression_metrics_are_scikit_learns(seed, weighted):
    target, outputs, weights = np.random.default_rng(seed).random((3, 20))
    options = {"sample_weight": weights if weighted else None}
    assert Scores(target, outputs, None, options["sample_weight"]).report() == pytest.approx(
        {
            "n_rows": 20,
            "r2": peer.r2_score(target, outputs, **options),
            "rmse": peer.root_mean_squared_error(target, outputs, **options),
            "mae": peer.mean_absolute_error(target, outputs, **options),
        }
    )


def test_the_published_confusion_matrix_gives_the_published_rates():
    matrix = np.array([[14, 2, 0], [0, 20, 1], [0, 0, 8]])
    target, guesses = np.divmod(np.arange(9).repeat(matrix.ravel()), 3)
    report = Scores(target.astype(float), np.eye(3)[guesses], range(3), None).report()
    assert [round(row["precision"], 2) for row in report["per_class"]] == [1.00, 0.91, 0.89]
    assert [round(row["recall"], 2) for row in report["per_class"]] == [0.88, 0.95, 1.00]
    assert (round(report["accuracy"], 2), round(report["f1_macro"], 4)) == (0.93, 0.9349)


@settings(max_examples=60)
@given(
    seed=seeds,
    criterion=st.sampled_from(CRITERIA),
    algorithm=st.sampled_from(["tree", "tree", "id3", "random_forest", "extra_trees"]),
    data=st.data(),
)
def test_a_shared_score_is_that_of_fitting_alone(seed, criterion, algorithm, data):
    options = {
        "max_depth": [2, 5, None],
        "min_samples_split": [2, 9, 0.2],
        "min_impurity_decrease": [0.0, 0.002, 0.01],
        "max_leaf_nodes": [3, 8, 20],
        "ccp_alpha": [0.0, 0.004, 0.02],
        "min_samples_leaf": [1, 4],
    }
    space = {name: options[name] for name in data.draw(st.sets(st.sampled_from(sorted(options)), min_size=1))}
    if algorithm == "id3":
        criterion, space["criterion"] = "entropy", ["entropy", "gain_ratio"]
    else:
        space |= {"criterion": [criterion], "max_features": [data.draw(st.sampled_from([2, None]))]}
    if algorithm in ("random_forest", "extra_trees"):
        space["n_estimators"] = [1, 2, 4]
    examples = mixed_examples(seed, 150, criterion, weighted=seed % 3 == 0)
    scoring = data.draw(st.sampled_from(METRICS[examples.task]))
    drawn = [
        make_params(algorithm, each, examples.features, examples.classes)
        for each in candidates("random", space, 8, seed)
    ]
    ranked, (folds, _) = Ranked.of(examples, 1), fold_rows(examples, Folds(2))
    alone = [cross_validate(ranked, params, folds, scoring, 1).report["scores"] for params in drawn]
    np.testing.assert_allclose(
        score_candidates(ranked, drawn, folds, scoring, 1), np.array(alone, float), rtol=1e-11, atol=1e-13
    )


@pytest.mark.parametrize("algorithm", ["tree", "random_forest", "extra_trees", "logistic"])
def test_a_fold_scores_as_a_table_of_just_its_rows(algorithm):
    examples = mixed_examples(3, 300, "gini")
    params = {"n_estimators": 5} if algorithm in ("random_forest", "extra_trees") else {}
    plan = Folds(validation_size=0.3, seed=5)
    inner = run_experiment(examples, algorithm, params, cv=plan, scoring="log_loss").metrics["cv"]["mean"]
    outer = run_experiment(examples, algorithm, params, holdout=Holdout(0.3, seed=5)).metrics["test"][
        "log_loss"
    ]
    assert inner == pytest.approx(outer)


@pytest.mark.parametrize(
    "choice",
    [{"params": {"ccp_alpha": "cv"}}, {"params": {}, "candidates": [{"max_depth": 1}, {"max_depth": 4}]}],
)
def test_the_test_rows_never_touch_the_choice(choice):
    examples, holdout = mixed_examples(1, 400, "squared_error"), Holdout()
    before = run_experiment(examples, "tree", holdout=holdout, **choice)
    test_rows = holdout_rows(examples, holdout)[0].test
    examples.target[test_rows], examples.values[test_rows, 0] = 99, -5
    after = run_experiment(examples, "tree", holdout=holdout, **choice)
    assert dumps(before.model) == dumps(after.model)
    assert before.metrics["test"] != after.metrics["test"]


def test_a_loss_is_ranked_lowest_first():
    examples, grid = (
        mixed_examples(1, 400, "squared_error"),
        candidates("grid", {"max_depth": [1, 2, 3, None]}),
    )
    results = run_experiment(examples, "tree", {}, candidates=grid, scoring="rmse").search.results
    assert [row["mean"] for row in results] == sorted(row["mean"] for row in results)
    assert [row["rank"] for row in results] == [1, 2, 3, 4]


def test_a_decimal_range_lands_on_its_decimals_and_leaves_out_its_end():
    drawn = candidates("grid", {"a": {"range": [0.0001, 0.001, 0.0001]}})
    assert [each["a"] for each in drawn] == [float(f"0.000{digit}") for digit in range(1, 10)]


@pytest.mark.parametrize(
    ("strategy", "spec", "message"),
    [
        ("grid", {"uniform": [0, 1]}, "needs strategy 'random'"),
        ("grid", {"range": [0, 10**9]}, "more than"),
        ("grid", {"range": [3, 1]}, "no values"),
        ("grid", {"range": [1, 3, 0]}, "step"),
        ("random", {"loguniform": [0, 1]}, "above 0"),
        ("random", {"randint": [1.5, 4]}, "whole"),
        ("random", {"normal": [0, 1]}, "must be a list"),
    ],
)
def test_a_bad_space_is_refused(strategy, spec, message):
    with pytest.raises(InputError, match=message):
        candidates(strategy, {"a": spec})
