"""Categories, gaps, dates and monotonic constraints, through the estimators."""

from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, RandomForestClassifier
from engine.errors import InputError
from engine.estimators.base import UnseenLevelWarning
from engine.explain.nodes import tree_nodes
from engine.model.format import dumps
from engine.predict import Predictor
from tests.engine import naive
from tests.engine.tables import CRITERIA, mixed_examples, mixed_frame, noisy_target, seeds, trained


def root_split(estimator):
    return tree_nodes(estimator.model_)[0]["split"]


@pytest.mark.parametrize("n_rows", [200, 3000])
def test_pandas_and_polars_give_one_model(n_rows):
    rng = np.random.default_rng(4)
    frame = mixed_frame(rng, n_rows).with_columns(
        day=pl.Series(np.datetime64("2020-01-01") + rng.integers(99, size=n_rows))
    )
    target = noisy_target(rng, frame, "gini")
    forms = [
        frame,
        frame.with_columns(pl.col("level").cast(pl.Categorical), pl.col("day").cast(pl.Datetime("ns"))),
        frame.to_pandas(),
        frame.to_pandas().astype({"level": "category", "tied": "Int64", "flag": "boolean"}),
        frame.to_pandas().astype({"level": object}),
    ]
    trees = [DecisionTreeClassifier().fit(form, target) for form in forms]
    assert len({dumps(tree.model_) for tree in trees}) == 1
    assert [feature.type for feature in trees[0].model_.features[2:]] == [
        "number",
        "category",
        "boolean",
        "datetime",
    ]
    for form in forms:
        assert trees[0].score(form[list(form.columns)[::-1]], target) == 1


def test_an_unseen_level_goes_with_the_missing_values_and_warns():
    tree = DecisionTreeClassifier().fit(pd.DataFrame({"x": ["a", "a", "a", "b", None]}), list("pppqr"))
    with pytest.warns(UnseenLevelWarning, match="'fir'"):
        assert tree.predict(pd.DataFrame({"x": ["fir", None, "a"]})).tolist() == ["r", "r", "p"]


def test_missing_values_unseen_in_training_go_to_the_heavier_child():
    tree = DecisionTreeClassifier().fit([[1], [2], [3]], list("abb"), sample_weight=[5, 1, 1])
    assert tree.predict([[np.nan]]).tolist() == ["a"]


@pytest.mark.parametrize(
    ("moments", "threshold"),
    [
        ([date(2020, 1, 1), date(2020, 1, 2)], "2020-01-01"),
        ([date(1950, 1, 1), date(1950, 1, 12)], "1950-01-06"),
        ([datetime(2020, 1, 1, 9), datetime(2020, 1, 1, 9, 0, 3)], "2020-01-01T09:00:01"),
        (
            [datetime(2020, 1, 1, 9), datetime(2020, 1, 1, 9) + timedelta(microseconds=1)],
            "2020-01-01T09:00:00",
        ),
    ],
)
def test_a_date_threshold_reads_as_a_date_and_routes_as_it_reads(moments, threshold):
    tree = DecisionTreeClassifier().fit(pl.DataFrame({"when": moments}), ["early", "late"])
    assert root_split(tree)["threshold"] == threshold
    edge = datetime.fromisoformat(threshold)
    assert tree.predict(pl.DataFrame({"when": [edge, edge + timedelta(microseconds=1)]})).tolist() == [
        "early",
        "late",
    ]


@pytest.mark.parametrize("n_levels", [100, 2000, 15_000])
@pytest.mark.parametrize(
    "tree",
    [
        DecisionTreeClassifier(max_depth=2),
        DecisionTreeClassifier(max_depth=2, criterion="entropy"),
        DecisionTreeRegressor(max_depth=2),
        DecisionTreeRegressor(max_depth=2, criterion="poisson"),
        ID3Classifier(max_depth=1),
    ],
    ids=repr,
)
@pytest.mark.parametrize("n_classes", [2, 5])
def test_many_levels_of_noise_lose_to_a_weak_signal(tree, n_levels, n_classes):
    rng = np.random.default_rng(n_levels)
    frame = pl.DataFrame(
        {"noise": rng.integers(n_levels, size=20_000).astype(str), "weak": rng.random(20_000)}
    )
    target = (rng.random(20_000) * (0.8 + 0.2 * frame["weak"].to_numpy()) * n_classes).astype(int)
    assert root_split(tree.fit(frame, target))["feature"] == "weak"
    assert tree.feature_importances_[0] < 0.2


@pytest.mark.parametrize("n_classes", [2, 4, 12])
def test_many_levels_that_matter_are_found(n_classes):
    rng = np.random.default_rng(0)
    levels = rng.integers(3000, size=30_000)
    frame = pl.DataFrame({"noise": rng.random(30_000), "shop": levels.astype(str)})
    target = rng.integers(n_classes, size=3000)[levels]
    tree = DecisionTreeClassifier().fit(frame, target)
    assert root_split(tree)["feature"] == "shop"
    assert tree.score(frame.with_columns(noise=rng.random(30_000)), target) > 0.99


def test_gain_ratio_prefers_the_feature_with_fewer_branches():
    frame = pl.DataFrame({"each": list("abcdefgh"), "half": list("xxxxyyyy"), "none": list("pqpqpqpq")})
    labels = list("aaaabbbb")
    assert root_split(ID3Classifier().fit(frame, labels))["feature"] == "each"
    assert root_split(ID3Classifier(criterion="gain_ratio").fit(frame, labels))["feature"] == "half"


@settings(max_examples=40)
@given(
    seed=seeds,
    criterion=st.sampled_from(CRITERIA),
    algorithm=st.sampled_from(["tree", "random_forest", "extra_trees"]),
)
def test_monotonic_constraints_hold_everywhere(seed, criterion, algorithm):
    examples = mixed_examples(seed, 200, criterion, weighted=seed % 3 == 0, n_classes=2)
    params = {} if algorithm == "tree" else {"n_estimators": 3}
    model = trained(
        examples, algorithm, criterion=criterion, monotonic_cst={"smooth": 1, "tied": -1}, **params
    )
    assert len(model.trees.n_children) > 3
    for position, direction in ((0, 1), (1, -1)):
        sweep = np.linspace(-3, 9, 60)
        values = examples.values[:40].repeat(len(sweep), axis=0)
        values[:, position] = np.tile(sweep, 40)
        outputs = Predictor(model).outputs(values).reshape(40, len(sweep), -1)[:, :, -1]
        assert (np.diff(outputs) * direction >= -1e-12).all()


@given(seed=seeds, criterion=st.sampled_from(CRITERIA))
def test_random_cuts_route_the_rows_that_they_were_grown_on(seed, criterion):
    examples = mixed_examples(seed, 90, criterion)
    tree = trained(examples, criterion=criterion, splitter="random", random_state=seed).trees
    for node, rows in naive.rows_by_node(tree, examples.values).items():
        assert tree.n_samples[node] == len(rows) > 0


def test_drawing_goes_on_past_constant_features():
    values = np.zeros((20, 30))
    values[:, 17] = np.arange(20)
    assert (
        DecisionTreeClassifier(max_features=1).fit(values, np.arange(20) % 3).score(values, np.arange(20) % 3)
        == 1
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pl.DataFrame({"y": [1.0]}), r"lacks the features \['x'\]"),
        (pl.DataFrame({"x": ["one"]}), "'x' holds the text 'one'"),
        (pl.DataFrame({"x": [1.0, np.inf]}), "Row 2, column 'x' is infinity"),
        (np.ones((1, 2)), "X has 2 features"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        DecisionTreeRegressor().fit(pl.DataFrame({"x": [1, 2]}), [1, 2]).predict(table)


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(max_depth=3, class_weight="balanced"),
        DecisionTreeClassifier(max_depth=3, class_weight={1: 30}, criterion="entropy"),
        ID3Classifier(max_depth=2, class_weight="balanced"),
        RandomForestClassifier(5, max_depth=3, max_features=None, class_weight="balanced"),
        RandomForestClassifier(5, max_depth=3, max_features=None, class_weight="balanced_subsample"),
        DecisionTreeRegressor(max_depth=3),
    ],
    ids=repr,
)
def test_weights_do_not_let_many_levels_of_noise_win(model):
    rng = np.random.default_rng(0)
    target = (rng.random(30_000) < 0.03).astype(int)
    frame = pl.DataFrame(
        {"x": 0.8 * target + rng.normal(size=30_000), "noise": rng.integers(3000, size=30_000).astype(str)}
    )
    weights = rng.lognormal(size=30_000) if model.task == "regression" else None
    assert model.fit(frame, target, weights).feature_importances_[1] < 0.1


def test_durations_and_times_of_day_are_ordered():
    hours = [1, 5, 14, 20]
    spans = [timedelta(hours=hour) for hour in hours]
    for table in (
        pd.DataFrame({"t": spans}),
        pl.DataFrame({"t": spans}),
        pl.DataFrame({"t": [time(hour) for hour in hours]}),
        np.array(spans, "m8[h]")[:, None],
    ):
        assert root_split(DecisionTreeClassifier().fit(table, list("aabb")))["threshold"] == 9.5 * 3600


def test_odd_frames_are_read():
    labels = np.array([np.int64(1), np.int64(1), np.int64(2)], object)
    for table in (
        pl.DataFrame({"^a$": ["u", "u", "v"], "*": [True, None, False]}),
        pl.DataFrame({"a": pl.Series([1, 1, 2], dtype=pl.Int128)}),
        pd.DataFrame({"a": pd.array([1, 1, None], "Int64"), "b": ["x", "x", "x"]}).to_numpy(),
    ):
        assert DecisionTreeClassifier().fit(table, labels).predict(table).tolist() == [1, 1, 2]
    long = pl.DataFrame({"^a$": ["u", "v"] * 400})
    assert DecisionTreeClassifier().fit(long, [1, 2] * 400).predict(long[:2]).tolist() == [1, 2]
    empty = DecisionTreeClassifier().fit(pd.DataFrame({"a": [None, None], "b": [1, 2]}), [0, 1])
    with pytest.warns(UnseenLevelWarning):
        assert empty.predict(pd.DataFrame({"a": ["new"], "b": [2]})).tolist() == [1]
