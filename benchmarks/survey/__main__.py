"""Words choose shapes and kinds of work by name; `engine` and `interfaces` choose a half."""

import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

from benchmarks.survey import in_process, interfaces
from benchmarks.survey.shapes import SHAPES
from benchmarks.timing import heading, row


def chosen(names: Iterable[str]) -> list[str]:
    return [name for name in names if name in sys.argv[1:]] or list(names)


def tabulate(title: str, by_shape: dict[str, dict[str, Any]], cell: Callable[[Any], str]) -> None:
    heading(title, *by_shape)
    for work in dict.fromkeys(work for results in by_shape.values() for work in results):
        row(work, *(cell(results[work]) if work in results else "" for results in by_shape.values()))


if __name__ == "__main__":
    halves = chosen(["engine", "interfaces"])
    if "engine" in halves:
        by_shape = {}
        for shape in chosen(SHAPES):
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                by_shape[shape] = fresh.submit(in_process.measure, shape, chosen(in_process.WORKS)).result()
        tabulate("vs the fastest peer", by_shape, lambda result: result.ratio)
        tabulate("Namu's time", by_shape, lambda result: result.time)
        tabulate("peak extra MB", by_shape, lambda result: f"{result.peak_bytes / 2**20:.0f}")
    if "interfaces" in halves:
        interfaces.measure(chosen(interfaces.SHAPES))
