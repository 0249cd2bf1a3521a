"""The estimators inside scikit-learn, in pickles and in files."""

import pickle
import subprocess
import sys
from dataclasses import fields

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import engine
from engine.errors import InputError
from engine.estimators.loading import ESTIMATORS
from engine.param_rules import make_params
from tests.engine.tables import mixed_frame, noisy_target

QUICK = {"n_estimators": 5, "max_iter": 12, "min_samples_leaf": 1}


def quick(kind):
    return kind(**{name: value for name, value in QUICK.items() if hasattr(kind, name)})


def exceptions(estimator):
    reason = "A bootstrap draws rows, so a row of weight 2 is not drawn as two rows are."
    bootstraps = getattr(estimator, "bootstrap", False)
    return {"check_sample_weight_equivalence_on_dense_data": reason} if bootstraps else {}


with pytest.warns(UserWarning, match="does not inherit from"):  # the engine works without scikit-learn
    every_check = parametrize_with_checks(
        list(map(quick, ESTIMATORS)), expected_failed_checks=exceptions, xfail_strict=True
    )


@every_check
def test_scikit_learns_own_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or one check skips itself
    check(estimator)


def table(task):
    rng = np.random.default_rng(0)
    frame = mixed_frame(rng, 200)
    y = noisy_target(rng, frame, "gini" if task == "classification" else "squared_error", 2)
    return frame.to_pandas(), pd.Series(y, name="outcome")


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_defaults_are_the_engines_own(kind):
    defaults = make_params(kind.algorithm, {}, (), (0, 1) if kind.task == "classification" else None)
    ours = kind().engine_params()
    differing = {name for name, value in ours.items() if getattr(defaults, name) != value}
    assert differing <= {"oob_score"}
    assert {spec.name for spec in fields(defaults)} - ours.keys() <= {
        "n_jobs",
        "class_weight",
        "penalty",
        "quantile",
    }


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_file_and_a_pickle_give_the_estimator_back(kind, tmp_path):
    X, y = table(kind.task)
    fitted = quick(kind).fit(X, y)
    fitted.save(tmp_path / "model.namu")
    joblib.dump(fitted, tmp_path / "model.joblib")
    assert (tmp_path / "model.namu").read_bytes() in pickle.dumps(fitted)
    files = engine.load(tmp_path / "model.namu"), kind.load(tmp_path / "model.namu")
    for copy in (*files, joblib.load(tmp_path / "model.joblib")):
        assert (type(copy), copy.get_params()) == (kind, fitted.get_params())
        assert (list(copy.feature_names_in_), copy.model_.metadata) == (list(X), {"target": "outcome"})
        np.testing.assert_array_equal(copy.predict(X), fitted.predict(X))


def test_a_file_remembers_that_columns_go_by_position(tmp_path):
    engine.DecisionTreeRegressor().fit([[0], [1]], [5, 6]).save(tmp_path / "model")
    assert engine.load(tmp_path / "model").predict(pd.DataFrame({"any name": [1]})) == [6]
    with pytest.raises(InputError, match="not a DecisionTreeClassifier"):
        engine.DecisionTreeClassifier.load(tmp_path / "model")


def test_what_could_not_be_read_back_is_not_saved(tmp_path):
    tree = engine.DecisionTreeClassifier().fit([[0], [1]], [1, 2**70])
    with pytest.raises(InputError, match="beyond 64 bits"):
        tree.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_pipeline_in_a_grid_search():
    X, y = table("classification")
    scaled = make_column_transformer((StandardScaler(), ["smooth"]), remainder="passthrough")
    pipeline = make_pipeline(scaled.set_output(transform="pandas"), engine.DecisionTreeClassifier())
    depths = np.array([1, 2, 30])
    theirs = GridSearchCV(pipeline, {"decisiontreeclassifier__max_depth": depths}).fit(X, y)
    ours = engine.search(clone(pipeline[-1]), {"max_depth": depths}, X, y, cv=engine.Folds(5, shuffle=False))
    assert theirs.best_estimator_[-1].max_depth == ours.best_params["max_depth"] < 30
    assert theirs.best_score_ == pytest.approx(ours.best_score)


def test_inside_other_estimators():
    X, y = table("classification")
    members = [(kind.__name__, quick(kind)) for kind in ESTIMATORS if kind.task == "classification"]
    stack = StackingClassifier(members, engine.LogisticRegression(), cv=2)
    for outer in (stack, CalibratedClassifierCV(quick(engine.GradientBoostingClassifier), cv=2)):
        assert outer.fit(X, y).score(X, y) > max(y.mean(), 1 - y.mean())


def test_an_unfitted_estimator_raises_what_either_library_catches():
    with pytest.raises(NotFittedError) as caught:
        engine.ID3Classifier().predict([[0]])
    assert type(pickle.loads(pickle.dumps(caught.value))) is engine.estimators.conventions.NotFittedError


def test_iterations_and_scores_are_reported():
    X, y = table("classification")
    assert engine.LogisticRegression(max_iter=2).fit(X, y).n_iter_ == 2
    boosted = engine.GradientBoostingClassifier(early_stopping=True, n_iter_no_change=3).fit(X, y)
    assert len(boosted.train_score_) == len(boosted.validation_score_) == boosted.n_iter_ + 1 < 100
    assert boosted.train_score_[0] < boosted.train_score_[-1] < 0
    np.testing.assert_allclose(
        1 / (1 + np.exp(-boosted.decision_function(X))), boosted.predict_proba(X)[:, 1]
    )


def test_scikit_learn_is_never_imported():
    script = """
import pickle, sys, engine
tree = engine.DecisionTreeClassifier()
assert not hasattr(tree, "classes_")
assert pickle.loads(pickle.dumps(tree.fit([[0], [1]], ["a", "b"]))).predict([[1]]) == ["b"]
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("n_jobs", [0, "2", 2.0])
def test_n_jobs_must_be_a_count(n_jobs):
    with pytest.raises(InputError, match="n_jobs cannot be"):
        engine.DecisionTreeClassifier(n_jobs=n_jobs).fit([[0], [1]], [0, 1])
