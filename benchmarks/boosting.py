"""Gradient boosting beside LightGBM and scikit-learn: python -m benchmarks.boosting [WORD]

All grow 100 rounds of 31 leaves on 255 bins, with no early stopping, on every core. Categories are native
for each, and the peers get them already numbered.
"""

import warnings
from itertools import chain
from typing import Any

import lightgbm
import numpy as np
from sklearn import ensemble
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

import engine
from benchmarks.tables import Table, made_up, real_tables
from benchmarks.timing import duration, heading, race, ratio, row, wanted
from engine.estimators.base import UnseenLevelWarning
from engine.threads import thread_count
from engine.warmup import warm_up

_MOST_SPLITS = 60
_ROWS_OVER_ALL_SPLITS = 100_000  # small tables need many splits for a steady mean


def ours(table: Table) -> Any:
    kind = engine.GradientBoostingRegressor if table.regression else engine.GradientBoostingClassifier
    return kind(early_stopping=False)


def fit_lightgbm(table: Table, values: Any, target: Any, rounds: int = 100) -> Any:
    objective = {"objective": "l2" if table.regression else "binary"}
    if not table.regression and table.target.max() > 1:
        objective = {"objective": "multiclass", "num_class": table.target.max() + 1}
    rows = lightgbm.Dataset(values, target, categorical_feature=table.categories())
    return lightgbm.train(objective | {"num_threads": thread_count(None), "verbose": -1}, rows, rounds)


def mean_losses(table: Table, values: Any) -> Any:
    """Namu's and LightGBM's, averaged over splits."""
    n_splits, losses = min(_MOST_SPLITS, max(2, _ROWS_OVER_ALL_SPLITS // len(values))), []
    for seed in range(n_splits):
        strata = None if table.regression else table.target
        train, test = train_test_split(np.arange(len(values)), random_state=seed, stratify=strata)
        model = ours(table).fit(table.frame[train], table.target[train])
        outputs = (
            (model.predict if table.regression else model.predict_proba)(table.frame[test]),
            fit_lightgbm(table, values[train], table.target[train]).predict(values[test]),
        )
        loss = root_mean_squared_error if table.regression else log_loss
        losses.append([loss(table.target[test], each) for each in outputs])
    return np.mean(losses, axis=0)


def measure(table: Table) -> None:
    values, model = table.as_numbers(), ours(table)
    given = table.frame if table.categories() else values
    kind = (
        ensemble.HistGradientBoostingRegressor
        if table.regression
        else ensemble.HistGradientBoostingClassifier
    )
    few_levels = [each for each in table.categories() if np.nanmax(values[:, each]) < 255]  # it refuses more
    scikit = kind(early_stopping=False, categorical_features=few_levels or None)
    fits = race(
        namu=lambda: model.fit(given, table.target),
        lightgbm=lambda: fit_lightgbm(table, values, table.target),
        sklearn=lambda: scikit.fit(values, table.target),
    )
    predict = model.predict if table.regression else model.predict_proba
    predictions = race(namu=lambda: predict(given), lightgbm=lambda: fits["lightgbm"].result.predict(values))
    loss, their_loss = mean_losses(table, values)
    row(
        table.name,
        duration(fits["namu"]),
        ratio(fits["lightgbm"], fits["namu"]),
        ratio(fits["sklearn"], fits["namu"]),
        ratio(predictions["lightgbm"], predictions["namu"]),
        f"{loss / their_loss - 1:+.1%}",
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", UnseenLevelWarning)
    warm_up()
    heading("table", "Namu", "vs LightGBM", "vs scikit-learn", "predict vs LightGBM", "test loss vs LightGBM")
    large = (made_up(200_000, regression) for regression in (False, True))
    for each in chain((table for table in large if wanted(table.name)), real_tables()):
        measure(each)
