"""What must not change a tree, and the numbers at which other libraries go wrong."""

from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import DecisionTreeClassifier, DecisionTreeRegressor
from engine.data.examples import Examples
from engine.explain.nodes import tree_nodes
from engine.model.format import dumps, loads
from engine.predict import Predictor
from engine.train import grow, workspace
from engine.train.thresholds import midpoints
from tests.engine.tables import (
    CRITERIA,
    assert_same_splits,
    mixed_examples,
    mixed_frame,
    noisy_target,
    seeds,
    task_of,
    trained,
)

criteria = st.sampled_from(CRITERIA)
finite = st.floats(allow_nan=False, allow_infinity=False)


@given(seed=seeds, criterion=criteria, limit=st.sampled_from([None, 9]))
def test_row_order(seed, criterion, limit):
    examples = mixed_examples(seed, 120, criterion, weighted=True)
    shuffled = examples.take(np.random.default_rng(seed).permutation(120))
    params = {"criterion": criterion, "max_leaf_nodes": limit}
    assert_same_splits(trained(examples, **params).trees, trained(shuffled, **params).trees)


@given(seed=seeds, criterion=criteria)
def test_a_whole_weight_is_a_repeated_row(seed, criterion):
    examples = mixed_examples(seed, 80, criterion)
    repeats = np.random.default_rng(seed).integers(1, 4, 80)
    weighted = trained(replace(examples, weights=repeats.astype(float)), criterion=criterion).trees
    repeated = trained(examples.take(np.arange(80).repeat(repeats)), criterion=criterion).trees
    assert_same_splits(weighted, repeated, but=["n_samples"])
    np.testing.assert_allclose(weighted.outcomes.outputs(), repeated.outcomes.outputs(), atol=1e-12)


@given(seed=seeds, criterion=criteria, factor=st.sampled_from([1e-30, 1 / 3, 1e30]))
def test_the_scale_of_weights(seed, criterion, factor):
    examples = mixed_examples(seed, 80, criterion, weighted=True)
    scaled = replace(examples, weights=examples.weights * factor)
    assert_same_splits(
        trained(examples, criterion=criterion).trees, trained(scaled, criterion=criterion).trees
    )


@given(seed=seeds, criterion=st.sampled_from(CRITERIA[2:]), factor=st.sampled_from([1e-250, 1e-9, 7.0, 1e90]))
def test_the_scale_of_a_target(seed, criterion, factor):
    examples = mixed_examples(seed, 100, criterion)
    scaled = replace(examples, target=examples.target * factor)
    assert_same_splits(
        trained(examples, criterion=criterion).trees, trained(scaled, criterion=criterion).trees
    )


@given(
    seed=seeds,
    criterion=st.sampled_from(["squared_error", "absolute_error"]),
    shift=st.sampled_from([-1e9, 1e14]),
)
def test_the_offset_of_a_target(seed, criterion, shift):
    examples = mixed_examples(seed, 100, criterion)
    examples = replace(examples, target=(examples.target * 10).round())
    plain = trained(examples, criterion=criterion).trees
    shifted = trained(replace(examples, target=examples.target + shift), criterion=criterion).trees
    assert_same_splits(plain, shifted)
    np.testing.assert_allclose(plain.outcomes.impurity, shifted.outcomes.impurity, rtol=1e-9)


@given(
    seed=seeds, criterion=criteria, change=st.sampled_from([(1e-300, 0), (1e300, 0), (1, 1e15), (0.1, -3)])
)
def test_the_scale_and_offset_of_a_feature(seed, criterion, change):
    examples = mixed_examples(seed, 100, criterion)
    values = examples.values.copy()
    values[:, 1] = values[:, 1] * change[0] + change[1]
    changed = trained(replace(examples, values=values), criterion=criterion).trees
    assert_same_splits(trained(examples, criterion=criterion).trees, changed, but=["threshold"])


@settings(max_examples=300)
@given(one=finite, other=finite, adjacent=st.booleans())
def test_any_two_values_are_told_apart(one, other, adjacent):
    other = float(np.nextafter(one, 0)) if adjacent else other
    if one != other:
        for splitter in ("best", "random"):
            tree = DecisionTreeClassifier(splitter=splitter).fit([[one], [other]], ["a", "b"])
            assert tree.predict([[one], [other]]).tolist() == ["a", "b"]
            assert min(one, other) <= tree_nodes(tree.model_)[0]["split"]["threshold"] < max(one, other)


@settings(max_examples=300)
@given(low=st.integers(-(10**9), 10**9), step=st.integers(1, 10**6), exponent=st.integers(-40, 40))
def test_a_threshold_is_the_midpoint_as_a_person_writes_it(low, step, exponent):
    below, above = Decimal(low).scaleb(exponent), Decimal(low + step).scaleb(exponent)
    assert midpoints(np.array([float(below)]), np.array([float(above)]))[0] == float((below + above) / 2)


@given(value=st.floats(-1e90, 1e90), n_rows=st.integers(1, 300))
def test_a_constant_target_is_one_exact_leaf(value, n_rows):
    tree = DecisionTreeRegressor().fit(np.arange(n_rows)[:, None], np.full(n_rows, value))
    assert (tree.get_n_leaves(), tree.predict([[0]])[0]) == (1, value)


def test_a_row_of_no_weight_leaves_no_trace():
    table = np.array([["a", 1], ["b", 2], ["c", 9], ["a", 3]], object)
    kept = Examples.from_frame(table[[0, 2, 3]], ["x", "y", "x"], "classification", [1, 2, 1])
    zeroed = Examples.from_frame(table, ["x", "z", "y", "x"], "classification", [1, 0, 2, 1])
    assert dumps(trained(kept)) == dumps(trained(zeroed))


def test_a_tree_may_be_5000_deep():
    column, labels = np.arange(5001)[:, None], np.arange(5001) % 2
    tree = DecisionTreeClassifier().fit(column, labels)
    assert tree.get_depth() == 5000
    assert (tree.predict(column) == labels).all()
    assert tree_nodes(loads(dumps(tree.model_)))[-1]["depth"] == 5000
    assert tree.cost_complexity_pruning_path(column, labels).leaves[-1] == 1


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    ("algorithm", "params"),
    [
        ("tree", {"max_depth": 40}),
        ("tree", {"max_leaf_nodes": 200, "max_features": 4}),
        ("random_forest", {"n_estimators": 7, "min_samples_leaf": 3}),
        ("extra_trees", {"n_estimators": 5, "max_depth": 9}),
    ],
)
def test_threads_change_no_byte(algorithm, params, criterion):
    examples = mixed_examples(2, 40_000 if algorithm == "tree" else 6000, criterion, weighted=True)
    files = {
        dumps(trained(examples, algorithm, threads, criterion=criterion, **params)) for threads in (1, 2, 5)
    }
    assert len(files) == 1


@pytest.mark.parametrize("criterion", ["entropy", "squared_error", "absolute_error"])
@pytest.mark.parametrize(
    ("algorithm", "params"),
    [
        ("tree", {"min_impurity_decrease": 1e-3, "monotonic_cst": {"smooth": 1}}),
        ("random_forest", {"n_estimators": 3}),
        ("extra_trees", {"n_estimators": 3}),
    ],
)
def test_growing_a_part_at_a_time_changes_no_byte(monkeypatch, algorithm, params, criterion):
    examples = mixed_examples(2, 300, criterion, weighted=True, n_classes=2)
    whole = dumps(trained(examples, algorithm, criterion=criterion, **params))
    for cells in (300, 1):  # the second is less than a single row of a very wide table
        monkeypatch.setattr(grow, "_CELLS_IN_CACHE", cells)
        assert dumps(trained(examples, algorithm, criterion=criterion, **params)) == whole


@given(seed=seeds, criterion=criteria)
def test_very_uneven_weights_give_a_sound_tree(seed, criterion):
    examples = mixed_examples(seed, 100, criterion)
    examples = replace(examples, weights=np.random.default_rng(seed).choice([1e-30, 1e-8, 1, 1e8], 100))
    model = loads(dumps(trained(examples, criterion=criterion)))
    leaves = Predictor(model).leaves(examples.values)[0]
    assert (model.trees.n_samples[leaves] == np.bincount(leaves)[leaves]).all()


@given(seed=seeds)
def test_very_uneven_weights_break_no_monotonic_constraint(seed):
    rng = np.random.default_rng(seed)
    values, weights = rng.normal(size=(50, 1)), 10 ** rng.uniform(-10, 10, 50)
    tree = DecisionTreeClassifier(monotonic_cst=[1]).fit(values, np.arange(50) % 2, weights)
    assert (np.diff(tree.predict_proba(np.sort(values, axis=0))[:, 1]) > -1e-8).all()


@given(seed=seeds)
def test_row_order_under_absolute_error_with_many_levels(seed):
    rng = np.random.default_rng(seed)
    examples = Examples.from_frame(
        rng.integers(50, size=(300, 1)).astype(str), rng.integers(3, size=300), "regression"
    )
    trees = (
        trained(each, criterion="absolute_error", max_depth=1).trees
        for each in (examples, examples.take(rng.permutation(300)))
    )
    assert_same_splits(*trees)


def test_running_out_of_scratch_room_changes_nothing(monkeypatch):
    """A block that does not fit is lined up again, which must draw nothing anew."""
    examples = mixed_examples(2, 20_000, "absolute_error")
    params = {"criterion": "absolute_error", "n_estimators": 6, "max_depth": 4}
    monkeypatch.setattr(workspace, "_idle", [])
    cramped = dumps(trained(examples, "extra_trees", **params))
    assert len(workspace._idle[0].entries) > len(workspace.Workspace(workspace._idle[0].size).entries)
    assert dumps(trained(examples, "extra_trees", **params)) == cramped


@given(seed=seeds)
def test_a_leaf_limit_that_is_never_reached_changes_nothing(seed):
    examples = mixed_examples(seed, 12, "gini")
    examples = replace(examples, weights=np.random.default_rng(seed).choice([1e-12, 1, 1e12], 12))
    assert_same_splits(trained(examples).trees, trained(examples, max_leaf_nodes=50).trees)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_each_way_of_routing_gives_the_same_bits(criterion):
    rng = np.random.default_rng(0)
    frame = mixed_frame(rng, 3000).with_columns(many=rng.integers(150, size=3000).astype(str))
    target = noisy_target(rng, frame, criterion, 3) + frame["many"].cast(int).to_numpy() % 2
    examples = Examples.from_frame(frame, target, task_of(criterion))
    predictor = Predictor(trained(examples, "random_forest", n_estimators=20, max_depth=5))
    values = examples.values[:300].copy()
    values[rng.random(values.shape) < 0.1] = np.nan
    trees = predictor.model.trees
    assert trees.level_codes.max() > 63
    walked = sum(trees.outcomes.outputs()[leaves] for leaves in predictor.leaves(values)) / 20
    swept, across = predictor.outputs(values), [predictor.outputs(row[None])[0] for row in values]
    np.testing.assert_array_equal(swept, across)
    for n_rows in (0, 2, 3, 13, 16, 17, 31):  # each shares the lanes among another number of trees
        np.testing.assert_array_equal(predictor.outputs(values[:n_rows]), swept[:n_rows])
    for n_rows in (5, 128, 129, 257):
        np.testing.assert_array_equal(predictor.leaves(values[:n_rows]), predictor.leaves(values)[:, :n_rows])
    np.testing.assert_array_equal(swept.reshape(walked.shape), walked)
