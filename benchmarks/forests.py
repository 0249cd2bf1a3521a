"""Default forests of 100 trees beside scikit-learn's and YDF's: python -m benchmarks.forests [WORD]

Each trains on all of a table but a tenth, is scored on that tenth, and predicts all of it.
"""

import pickle
from itertools import chain

from sklearn.model_selection import train_test_split

from benchmarks.peers import pair, ydf_columns, ydf_learner
from benchmarks.tables import Table, made_up_tables, real_tables
from benchmarks.timing import duration, heading, race, ratio, row
from engine.model.format import dumps
from engine.warmup import warm_up


def measure(table: Table, kind: str) -> None:
    every_row = table.as_numbers()
    values, test_values, target, test_target = train_test_split(
        every_row, table.target, test_size=0.1, random_state=0
    )
    ours, theirs = pair(kind, table.regression)
    contenders = {"namu": lambda: ours.fit(values, target), "sklearn": lambda: theirs.fit(values, target)}
    if kind == "RandomForest":
        learner, columns = ydf_learner(kind, table.regression, values.shape[1]), ydf_columns(values, target)
        contenders["ydf"] = lambda: learner.train(columns)
    fits = race(**contenders)
    predictions = race(namu=lambda: ours.predict(every_row), sklearn=lambda: theirs.predict(every_row))
    row(
        table.name,
        duration(fits["namu"]),
        ratio(fits["sklearn"], fits["namu"]),
        ratio(fits["ydf"], fits["namu"]) if "ydf" in fits else "",
        ratio(predictions["sklearn"], predictions["namu"]),
        f"{len(dumps(ours.model_)) / len(pickle.dumps(theirs)):.0%}",
        " / ".join(f"{forest.score(test_values, test_target):.3f}" for forest in (ours, theirs)),
    )


if __name__ == "__main__":
    warm_up()
    for kind in ("RandomForest", "ExtraTrees"):
        heading(
            kind,
            "Namu",
            "vs scikit-learn",
            "vs YDF",
            "predict vs scikit-learn",
            "file / pickle",
            "score, Namu / scikit-learn",
        )
        for each in chain(made_up_tables(), real_tables()):
            measure(each, kind)
