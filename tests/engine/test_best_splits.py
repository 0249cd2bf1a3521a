"""Every node of a grown tree, against the naive splitter."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from engine.data.examples import Examples
from engine.predict import Predictor
from tests.engine import naive
from tests.engine.tables import CRITERIA, mixed_examples, seeds, task_of, trained


def check_every_node(model, examples, criterion, max_depth=None, **limits):
    tree, weights = model.trees, naive.weights_of(examples)
    leaves = Predictor(model).leaves(examples.values)[0]
    for node, rows in naive.rows_by_node(tree, examples.values).items():
        target = examples.target[rows]
        assert tree.n_samples[node] == len(rows)
        assert tree.outcomes.weight[node] == pytest.approx(weights[rows].sum())
        assert tree.outcomes.impurity[node] == pytest.approx(
            naive.impurity(criterion, target, weights[rows]), abs=1e-9
        )
        settled = len(set(target)) == 1 or tree.depth[node] == max_depth
        best = None if settled else naive.best_gain(criterion, examples, rows, **limits)
        if tree.n_children[node]:
            assert tree.gain[node] * weights.sum() / weights[rows].sum() == pytest.approx(best, abs=1e-9)
        else:
            assert best is None
            assert (leaves[rows] == node).all()


@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=15)
@given(
    seed=seeds,
    n_rows=st.integers(2, 45),
    weighted=st.booleans(),
    min_rows=st.sampled_from([1, 1, 3]),
    share=st.sampled_from([0, 0, 0.1]),
)
def test_each_split_has_the_best_gain(criterion, seed, n_rows, weighted, min_rows, share):
    examples = mixed_examples(seed, n_rows, criterion, weighted)
    model = trained(examples, criterion=criterion, min_samples_leaf=min_rows, min_weight_fraction_leaf=share)
    min_weight = share * naive.weights_of(examples).sum()
    check_every_node(model, examples, criterion, min_rows=min_rows, min_weight=min_weight)


@pytest.mark.parametrize("criterion", CRITERIA[:4])
@pytest.mark.parametrize("weighted", [False, True])
def test_large_nodes_too(criterion, weighted):
    """Large enough to count into copies of the cells, and to keep a feature presorted."""
    examples = mixed_examples(7, 1400, criterion, weighted)
    check_every_node(trained(examples, criterion=criterion, max_depth=2), examples, criterion, max_depth=2)


@settings(max_examples=25)
@given(seed=seeds, n_rows=st.integers(2, 50), weighted=st.booleans(), min_rows=st.sampled_from([1, 2]))
def test_id3_takes_the_most_informative_feature(seed, n_rows, weighted, min_rows):
    examples = mixed_examples(seed, n_rows, "entropy", weighted)
    model = trained(examples, "id3", min_samples_leaf=min_rows)
    check_every_node(model, examples, "entropy", min_rows=min_rows, multiway=True)


@pytest.mark.parametrize("n_levels", range(3, 9))
def test_few_levels_are_searched_exhaustively_for_many_classes(n_levels):
    rng = np.random.default_rng(n_levels)
    for _ in range(4):
        levels = rng.integers(n_levels, size=300)
        chances = rng.dirichlet(np.ones(6), n_levels)
        labels = [rng.choice(6, p=chances[level]) for level in levels]
        examples = Examples.from_frame(levels.astype(str)[:, None], labels, "classification")
        check_every_node(trained(examples, max_depth=1), examples, "gini", max_depth=1)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_drawn_feature_is_cut_where_it_would_be_alone(criterion):
    """One feature of many is sorted at each node, where a tree on all of them keeps them presorted."""
    rng = np.random.default_rng(0)
    column = rng.normal(size=(3000, 1))
    target = np.digitize(np.sin(5 * column[:, 0]) + rng.normal(size=3000), [-1, 0, 1])
    alone = trained(Examples.from_frame(column, target, task_of(criterion)), criterion=criterion).trees
    copies = Examples.from_frame(column.repeat(8, axis=1), target, task_of(criterion))
    np.testing.assert_array_equal(
        trained(copies, criterion=criterion, max_features=1).trees.threshold, alone.threshold
    )


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": 4},
        {"max_leaf_nodes": 17},
        {"min_impurity_decrease": 0.004},
        {"min_samples_split": 0.1},
        {"ccp_alpha": 0.006},
    ],
    ids=str,
)
def test_without_ties_the_tree_is_scikit_learns(criterion, params):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(12_000, 4)).astype(np.float32).astype(float)
    target = np.exp(values[:, 0] * values[:, 1] / 4 + values[:, 2] / 2 + rng.normal(size=12_000) / 3)
    peer = DecisionTreeRegressor
    if task_of(criterion) == "classification":
        target, peer = np.digitize(target, [0.7, 1.4]), DecisionTreeClassifier
    weights = rng.uniform(0.5, 2, 12_000)
    params = {"criterion": criterion, "min_samples_leaf": 30, **params}
    model = trained(Examples.from_frame(values, target, task_of(criterion), weights), threads=2, **params)
    expected = peer(**params).fit(values, target, weights)
    assert len(model.trees.n_children) == expected.tree_.node_count
    predict = getattr(expected, "predict_proba", expected.predict)
    np.testing.assert_allclose(Predictor(model).outputs(values), predict(values), atol=1e-9)
