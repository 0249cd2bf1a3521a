"""An unlimited tree beside scikit-learn's and YDF's, ranking included: python -m benchmarks.trees [WORD]"""

from itertools import chain

from benchmarks.peers import pair, ydf_columns, ydf_learner
from benchmarks.tables import Table, made_up_tables, real_tables
from benchmarks.timing import duration, heading, race, ratio, row
from engine.warmup import warm_up


def measure(table: Table) -> None:
    values = table.as_numbers()
    ours, theirs = pair("DecisionTree", table.regression)
    learner, columns = (
        ydf_learner("DecisionTree", table.regression, values.shape[1]),
        ydf_columns(values, table.target),
    )
    namu, sklearn, ydf = race(
        namu=lambda: ours.fit(values, table.target),
        sklearn=lambda: theirs.fit(values, table.target),
        ydf=lambda: learner.train(columns),
    ).values()
    leaves = f"{ours.get_n_leaves():,} / {theirs.get_n_leaves():,}"
    row(table.name, f"{len(values):,}", duration(namu), ratio(sklearn, namu), ratio(ydf, namu), leaves)


if __name__ == "__main__":
    warm_up()
    heading("table", "rows", "Namu", "vs scikit-learn", "vs YDF", "leaves, Namu / scikit-learn")
    for each in chain(made_up_tables(), real_tables()):
        measure(each)
