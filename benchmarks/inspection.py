"""Permutation importance and partial dependence beside scikit-learn's: python -m benchmarks.inspection [WORD]

Each library inspects a default forest of its own, on every core, with the same held-out rows and grid.
"""

from itertools import chain

import numpy as np
from sklearn import inspection
from sklearn.model_selection import train_test_split

from benchmarks.peers import pair
from benchmarks.tables import Table, made_up_tables, real_tables
from benchmarks.timing import duration, heading, race, ratio, row
from engine.data.examples import Examples
from engine.explain.dependence import grid_of, partial_dependence
from engine.explain.permutation import permutation_losses
from engine.explain.warmup import warm_up_explanations
from engine.selection.metrics import check_scoring

MOST_TEST_ROWS = 5000


def measure(table: Table) -> None:
    values, test_values, target, test_target = train_test_split(
        table.as_numbers(),
        table.target,
        test_size=min(MOST_TEST_ROWS, len(table.target) // 4),
        random_state=0,
    )
    ours, theirs = (forest.fit(values, target) for forest in pair("RandomForest", table.regression))
    model = ours.model_
    rows = Examples(model.features, test_values, test_target.astype(float), model.classes, None)
    warm_up_explanations(model, rows)
    shuffles = race(
        namu=lambda: permutation_losses(model, rows, check_scoring(None, model.task)),
        sklearn=lambda: inspection.permutation_importance(theirs, test_values, test_target, random_state=0),
    )
    feature = int(ours.feature_importances_.argmax())  # the one that forks the most paths
    grid = grid_of(model.features[feature], test_values[:, feature], 50)
    grid = grid[~np.isnan(grid)]
    curves = race(
        namu=lambda: partial_dependence(model, test_values, feature, grid),
        sklearn=lambda: inspection.partial_dependence(
            theirs, test_values, [feature], method="brute", custom_values={feature: grid}
        ),
    )
    row(
        table.name,
        duration(shuffles["namu"]),
        ratio(shuffles["sklearn"], shuffles["namu"]),
        duration(curves["namu"]),
        ratio(curves["sklearn"], curves["namu"]),
    )


if __name__ == "__main__":
    heading("table", "permutation", "vs scikit-learn", "partial dependence", "vs scikit-learn")
    for each in chain(made_up_tables(), real_tables()):
        measure(each)
