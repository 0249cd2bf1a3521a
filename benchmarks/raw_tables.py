"""A depth-6 tree on raw columns beside scikit-learn's on one-hot ones: python -m benchmarks.raw_tables [WORD]

Both start from the typed frame, so both times include encoding. Scores are means over ten splits.
"""

import warnings
from typing import Any

import numpy as np
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.peers import pair
from benchmarks.tables import Table, real_tables
from benchmarks.timing import duration, heading, race, ratio, row
from engine.estimators.base import UnseenLevelWarning
from engine.warmup import warm_up


def mean_score(estimator: Any, frame: pl.DataFrame, target: Any) -> float:
    splits = ShuffleSplit(10, test_size=0.25, random_state=0).split(target)
    return float(
        np.mean(
            [
                estimator.fit(frame[train], target[train]).score(frame[test], target[test])
                for train, test in splits
            ]
        )
    )


def measure(table: Table) -> None:
    ours, tree = pair("DecisionTree", table.regression, max_depth=6)
    texts = table.frame.select(pl.col(pl.String)).columns
    numeric = table.frame.with_columns(pl.exclude(pl.String).to_physical().cast(pl.Float64))
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    theirs = make_pipeline(make_column_transformer((one_hot, texts), remainder="passthrough"), tree)
    encoded = theirs[0].fit_transform(numeric)
    namu, whole, tree_alone = race(
        namu=lambda: ours.fit(table.frame, table.target),
        whole=lambda: theirs.fit(numeric, table.target),
        tree_alone=lambda: tree.fit(encoded, table.target),
    ).values()
    scores = mean_score(ours, table.frame, table.target), mean_score(theirs, numeric, table.target)
    row(
        table.name,
        duration(namu),
        ratio(whole, namu),
        ratio(tree_alone, namu),
        "{:.4f} / {:.4f}".format(*scores),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", UnseenLevelWarning)
    warm_up()
    heading("table", "Namu", "vs encoder and tree", "vs the tree alone", "score, Namu / scikit-learn")
    for each in real_tables():
        if pl.String in each.frame.dtypes:
            measure(each)
