"""Finding features that all but give the target away.

Rows are put in order of the feature. If neighbours then hardly differ in their targets, compared with two
rows taken at random, the feature alone predicts the target, whatever the shape of the relation.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.tables.wording import quoted
from engine.errors import Notice

SAMPLE_ROWS = 4000
# With fewer neighbours that could have differed, agreement may be luck.
MIN_CHANCES = 20
# The share of the target's variation that a feature must explain to be pointed out.
SUSPECT_SHARE = 0.95


def leak_notices(features: Sequence[pl.Series], target: pl.Series, task: str) -> list[Notice]:
    # Shuffled, so that ties do not keep the order of a file that is sorted by its target.
    rows = np.random.default_rng(0).choice(len(target), min(len(target), SAMPLE_ROWS), replace=False)
    # Polars takes some names for patterns, so it gets nameless columns.
    labels = _as_numbers(target.alias("").gather(rows), ranked=task == "classification")
    notices = []
    for feature in features:
        share = _explained_share(feature.alias("").gather(rows), labels, task)
        if share >= SUSPECT_SHARE:
            message = (
                f"{quoted(feature.name)} alone explains about {share:.0%} of {quoted(target.name)}. If it is "
                "only known once the target is, the metrics are too good to be true: put it in `ignore`."
            )
            notices.append(Notice("possible_leak", message))
    return notices


def _explained_share(feature: pl.Series, labels: NDArray[np.float64], task: str) -> float:
    codes = _as_numbers(feature, ranked=True)
    order = np.argsort(codes, kind="stable")
    before, after = order[:-1], order[1:]
    if feature.dtype == pl.String:  # levels have no order, so only rows of one level are neighbours
        same_level = codes[before] == codes[after]
        before, after = before[same_level], after[same_level]
    if len(before) < max(MIN_CHANCES, len(labels) / 2) or labels.min() == labels.max():
        return 0.0

    if task == "regression":
        scaled = labels / np.abs(labels).max()  # squares of huge or tiny targets leave the range of a float
        return float(1 - np.mean((scaled[before] - scaled[after]) ** 2) / (2 * scaled.var()))
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    by_chance = len(before) * (1 - np.sum(shares**2))
    # Even a perfect ordered feature has to pass from each class to the next.
    unavoidable = 0 if feature.dtype == pl.String else len(shares) - 1
    changes = np.count_nonzero(labels[before] != labels[after])
    if by_chance - unavoidable < MIN_CHANCES:
        return 0.0
    return float(1 - (changes - unavoidable) / (by_chance - unavoidable))


def _as_numbers(column: pl.Series, *, ranked: bool) -> NDArray[np.float64]:
    return (column.rank("dense").fill_null(0) if ranked else column).cast(pl.Float64).to_numpy()
