"""The extra memory that a tree on a million rows by 20 takes: python -m benchmarks.memory"""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.peers import pair
from benchmarks.tables import made_up
from benchmarks.timing import heading, peak_growth, row
from engine.warmup import warm_up


def measure(regression: bool) -> None:
    warm_up()
    table = made_up(1_000_000, regression)
    values, tree = table.as_numbers(), pair("DecisionTree", regression)[0]
    started = time.perf_counter()
    peak = peak_growth(lambda: tree.fit(values, table.target))
    row(table.name, f"{time.perf_counter() - started:.1f} s", f"{peak / values.nbytes:.1f}x")


if __name__ == "__main__":
    heading("table", "Namu", "extra memory / float64 table")
    for regression in (False, True):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # memory once freed would hide a peak
            fresh.submit(measure, regression).result()
