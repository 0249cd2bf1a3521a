"""The rows and the seed that each tree grows from."""

from typing import Any

import numpy as np

from engine.arrays import Ints
from engine.train.draw import draw_rows, mix
from engine.train.grow import Root
from engine.train.setting import Setting, balancing


def root_of(setting: Setting, tree: int) -> Root:
    """It depends on the tree's number alone, so a smaller forest is the start of a larger one."""
    seed = int(mix(np.uint64(setting.params.random_state), tree))
    if setting.n_draws is None:
        return Root(setting.rows, setting.weights, seed)
    counts = _bootstrap(setting, setting.n_draws, seed)
    drawn = (counts > 0).nonzero()[0]
    rows, weights = setting.rows.take(drawn), counts.take(drawn).astype(np.float64)
    if setting.params.class_weight == "balanced_subsample":
        weights *= balancing(setting.ranked.examples.target[rows].astype(np.intp), weights)
    return Root(rows, weights, seed)


def left_out(setting: Setting, n_trees: int) -> Any:
    """(trees, all rows) as little-endian bits: the rows that each tree did not draw."""
    n_rows = len(setting.ranked.examples)
    bits = np.empty((n_trees, (n_rows + 7) // 8), np.uint8)
    for tree in range(n_trees):
        marks = np.ones(n_rows, bool)
        marks[root_of(setting, tree).rows] = False
        bits[tree] = np.packbits(marks, bitorder="little")
    return bits


def _bootstrap(setting: Setting, n_draws: int, seed: int) -> Ints:
    """How often each row is drawn. As in scikit-learn, a row's weight is its chance."""
    n_rows = len(setting.rows)
    if setting.weights is None and n_draws <= 4 * n_rows:
        counts = np.zeros(n_rows, np.int32)
        draw_rows(np.uint64(seed), n_draws, counts)
        return counts
    chances = np.ones(n_rows) if setting.weights is None else setting.weights
    return np.random.default_rng(seed).multinomial(n_draws, chances / chances.sum())
