"""The cuts that extra trees draw."""

from collections import Counter
from math import comb

import numpy as np
import pytest

from engine.data.examples import Examples
from engine.model.format import dumps
from engine.train import random_cuts, setting
from tests.engine.tables import CRITERIA, mixed_examples, trained


def stumps(column, n_trees):
    examples = Examples.from_frame(column[:, None], np.arange(len(column)), "regression")
    return trained(examples, "extra_trees", n_estimators=n_trees, max_depth=1).trees


@pytest.mark.parametrize("n_values", [3, random_cuts.FEW_VALUES, random_cuts.FEW_VALUES + 1])
def test_a_threshold_is_drawn_evenly_between_the_least_and_the_greatest(n_values):
    trees = stumps(np.linspace(1, 2, n_values) ** 3, 1000)
    np.testing.assert_allclose(np.sort(trees.threshold[trees.roots]), np.linspace(1, 8, 1000), atol=0.4)


def test_each_size_of_a_subset_of_levels_is_as_likely_and_so_is_each_subset_of_a_size():
    trees = stumps(np.array(list("abcde")), 3000)
    seen = Counter(map(tuple, trees.level_children.reshape(-1, 5).tolist()))
    assert len(seen) == 2**4 - 1
    expected = [3000 * 2 / 4 / comb(5, sum(sides)) for sides in seen]  # either side may be the one drawn
    np.testing.assert_allclose(list(seen.values()), expected, rtol=0.25)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_each_way_of_fetching_values_gives_the_same_splits(monkeypatch, criterion):
    examples = mixed_examples(3, 400, criterion)
    examples.values[::7, :3] = np.nan

    def forest():
        return dumps(trained(examples, "extra_trees", criterion=criterion, n_estimators=3))

    usual = forest()
    monkeypatch.setattr(random_cuts, "_WIDEST_ROW", 0)
    assert forest() == usual
    for module in (random_cuts, setting):  # now every feature goes by rank
        monkeypatch.setattr(module, "FEW_VALUES", 400)
    assert forest() == usual
