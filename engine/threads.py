"""Running independent pieces of work on several cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from numbers import Integral
from typing import Any, TypeVar

from engine.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# For work in a thread that cannot be killed: a function that raises once the work is no longer wanted.
INTERRUPTION: ContextVar[Callable[[], None] | None] = ContextVar("interruption", default=None)


def checkpoint() -> None:
    """Long loops call this at each turn."""
    if check := INTERRUPTION.get():
        check()


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core, -2 all but one, and so on."""
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
        raise InputError(
            "invalid_parameter", f"n_jobs cannot be {n_jobs!r}. Use a count, or None for every core."
        )
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores + 1 + (n_jobs or -1))


def spans(total: int, parts: int) -> list[slice]:
    """`range(total)` in at most `parts` even, non-empty pieces."""
    edges = [total * part // parts for part in range(parts + 1)]
    return [slice(start, stop) for start, stop in pairwise(edges) if start < stop]


def run_each(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """`work` of each item, in order. The caller takes items too, so nested calls cannot starve."""
    if threads == 1 or len(items) < 2:
        return [work(item) for item in items]
    results: dict[int, Result] = {}
    waiting = iter(range(len(items)))

    def take_items() -> None:
        try:
            for position in waiting:
                results[position] = work(items[position])
        finally:
            for _ in waiting:  # after a failure, leave the others nothing to start
                pass

    helpers = [start_thread(take_items) for _ in range(min(threads, len(items)) - 1)]
    try:
        take_items()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[position] for position in range(len(items))]


def start_thread(work: Callable[..., Result], *arguments: Any) -> Future[Result]:
    return _pool(os.getpid()).submit(work, *arguments)


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits the parent's pool but none of its threads."""
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="namu")
