"""The extra memory that a tree on a million rows by 20 takes: python -m benchmarks.memory"""

import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import psutil

from benchmarks.peers import pair
from benchmarks.tables import made_up
from benchmarks.timing import heading, row
from engine.warmup import warm_up


def measure(regression: bool) -> None:
    warm_up()
    table = made_up(1_000_000, regression)
    values, process = table.as_numbers(), psutil.Process()
    training = threading.Thread(target=pair("DecisionTree", regression)[0].fit, args=(values, table.target))
    peak = resting = process.memory_info().rss
    started = time.perf_counter()
    training.start()
    while training.is_alive():
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.002)
    row(table.name, f"{time.perf_counter() - started:.1f} s", f"{(peak - resting) / values.nbytes:.1f}x")


if __name__ == "__main__":
    heading("table", "Namu", "extra memory / float64 table")
    for regression in (False, True):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # memory once freed would hide a peak
            fresh.submit(measure, regression).result()
