"""Finding features that all but give the target away.

Rows are put in order of the feature. If neighbours then hardly differ in their targets, compared with two
rows taken at random, the feature alone predicts the target, whatever the shape of the relation.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from engine.arrays import Floats, Ints
from engine.errors import Notice, quoted

SAMPLE_ROWS = 4000
# With fewer neighbours that could have differed, agreement may be luck.
MIN_CHANCES = 20
# The share of the target's variation that a feature must explain to be pointed out.
SUSPECT_SHARE = 0.95


def leak_notices(features: Sequence[pl.Series], target: pl.Series, task: str) -> list[Notice]:
    # Shuffled, so that ties do not keep the order of a file that is sorted by its target.
    rows = np.random.default_rng(0).choice(len(target), min(len(target), SAMPLE_ROWS), replace=False)
    labels = _as_numbers(target, rows)
    shares = np.unique(labels, return_counts=True)[1] / len(labels) if task == "classification" else None
    notices = []
    for feature in features:
        share = _explained_share(_as_numbers(feature, rows), feature.dtype == pl.String, labels, shares)
        if share >= SUSPECT_SHARE:
            message = (
                f"{quoted(feature.name)} alone explains about {share:.0%} of {quoted(target.name)}. If it is "
                "only known once the target is, the metrics are too good to be true: put it in `ignore`."
            )
            notices.append(Notice("possible_leak", message))
    return notices


def _explained_share(codes: Floats, is_text: bool, labels: Floats, shares: Floats | None) -> float:
    """`shares` are the classes'; a regression has none."""
    order = np.argsort(codes)
    before, after = order[:-1], order[1:]
    if is_text:  # levels have no order, so only rows of one level are neighbours
        same_level = codes[before] == codes[after]
        before, after = before[same_level], after[same_level]
    if len(before) < max(MIN_CHANCES, len(labels) / 2) or labels.min() == labels.max():
        return 0.0

    if shares is None:
        scaled = labels / np.abs(labels).max()  # squares of huge or tiny targets leave the range of a float
        return float(1 - np.mean((scaled[before] - scaled[after]) ** 2) / (2 * scaled.var()))
    by_chance = len(before) * (1 - np.sum(shares**2))
    # Even a perfect ordered feature has to pass from each class to the next.
    unavoidable = 0 if is_text else len(shares) - 1
    changes = np.count_nonzero(labels[before] != labels[after])
    if by_chance - unavoidable < MIN_CHANCES:
        return 0.0
    return float(1 - (changes - unavoidable) / (by_chance - unavoidable))


def _as_numbers(column: pl.Series, rows: Ints) -> Floats:
    """In the column's order, with missing values first."""
    column = column.alias("")  # Polars takes some names for patterns
    if column.dtype.is_float():
        values = column.to_numpy()[rows]
    else:
        sample = column.gather(rows)
        values = (sample if sample.dtype.is_numeric() else sample.rank("dense")).cast(pl.Float64).to_numpy()
    return np.asarray(np.fmax(values, -np.inf), np.float64)
