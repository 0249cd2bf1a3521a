"""What users of scikit-learn do with an estimator, beyond its own checks."""

import numpy as np
import pytest
from sklearn.model_selection import KFold, cross_val_score

import engine
from engine.data.examples import Examples
from engine.errors import InputError
from engine.labels import by_class
from engine.selection import experiment, validation
from engine.selection.plans import Folds
from engine.selection.thresholds import ThresholdGoal

X = np.random.default_rng(0).normal(size=(60, 2))
Y = (X[:, 0] > 0).astype(int)


@pytest.fixture
def fits(monkeypatch):
    made, fit = [], validation.fit
    for module in (validation, experiment):
        monkeypatch.setattr(module, "fit", lambda *given: made.append(given) or fit(*given))
    return made


def test_cross_validation_fits_only_the_folds(fits):
    engine.cross_validate(engine.DecisionTreeClassifier(), X, Y, cv=3)
    assert len(fits) == 3


def test_a_threshold_goal_and_cross_validation_share_their_fits(fits):
    examples = Examples.from_frame(X[:, 1:], Y, "classification", np.linspace(1, 2, len(Y)))
    goal = ThresholdGoal(costs=[[0, 1], [5, 0]])
    tuned = experiment.run_experiment(examples, "logistic", {}, cv=Folds(3), threshold=goal)
    assert len(fits) == 3 + 1
    fixed = experiment.run_experiment(examples, "logistic", {}, cv=Folds(3), threshold=tuned.model.threshold)
    for name in ("scores", "train_scores"):
        assert tuned.metrics["cv"][name] == fixed.metrics["cv"][name]


def test_the_winner_of_a_search_keeps_the_seed_that_it_was_scored_with():
    examples, drawn = Examples.from_frame(X, X[:, 0], "regression"), [{"random_state": None}] * 2
    found = experiment.run_experiment(examples, "tree", {"splitter": "random"}, cv=Folds(3), candidates=drawn)
    assert found.metrics["cv"]["mean"] == pytest.approx(found.search.best_score)


@pytest.mark.parametrize("labels", [Y.astype(str), np.where(Y, np.nan, 0), np.where(Y, None, 0)])
def test_labels_of_another_kind_are_refused_and_not_scored_as_misses(labels):
    with pytest.raises(InputError, match="of that kind"):
        engine.DecisionTreeClassifier().fit(X, Y).score(X, labels)


def test_class_weight_may_name_a_class_that_a_fold_lacks():
    tree = engine.DecisionTreeClassifier(class_weight={0: 1, 1: 1, 2: 5})
    assert cross_val_score(tree, X, [*Y[:-1], 2], cv=KFold(3)).min() > 0.8


def test_very_long_whole_labels_come_back_unrounded():
    labels = np.array([2**63 + 5, 3], np.uint64)[Y]
    assert engine.DecisionTreeClassifier().fit(X, labels).predict(X).tolist() == labels.tolist()


@pytest.mark.parametrize(
    ("key", "classes"),
    [
        ("true", [False, True]),
        ("1", [False, True]),
        (str(2**53 + 1), [2**53, 2**53 + 1]),
        ("0.50", [0.25, 0.5]),
        ("yes", ["Yes", "yes"]),
        ("YES", ["no", "yes"]),
    ],
)
def test_a_class_is_found_by_its_label_as_text(key, classes):
    assert by_class("names", {key: "it"}, classes) == {1: "it"}


def test_a_search_takes_numpy_bounds_and_says_what_it_cannot_take():
    tree = engine.DecisionTreeClassifier()
    assert len(engine.search(tree, {"max_depth": {"range": np.array([1, 3])}}, X, Y).results) == 2
    with pytest.raises(InputError, match="one at a time"):
        engine.search(tree, [{"max_depth": [1]}], X, Y)
    with pytest.raises(InputError, match="Folds"):
        engine.cross_validate(tree, X, Y, cv=KFold())
