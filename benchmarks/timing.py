"""Timing contenders side by side, and printing the result as a Markdown table."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

_ROUNDS = 3
_SECONDS_A_TURN = 0.15
_SECONDS_FOR_ONE_ROUND = 8


class Timed(NamedTuple):
    seconds: float
    result: Any


def race(**contenders: Callable[[], Any]) -> dict[str, Timed]:
    """Each one's median time. They take turns, so that a busy moment falls on all of them."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    results = {}
    for _ in range(_ROUNDS):
        for name, run in contenders.items():
            turn_ends = time.perf_counter() + _SECONDS_A_TURN
            while time.perf_counter() < turn_ends and sum(times[name]) < _SECONDS_FOR_ONE_ROUND:
                started = time.perf_counter()
                results[name] = run()
                times[name].append(time.perf_counter() - started)
    return {name: Timed(statistics.median(times[name]), results[name]) for name in contenders}


def wanted(name: str) -> bool:
    """Words on the command line choose the cases whose names hold one of them."""
    return len(sys.argv) == 1 or any(word in name for word in sys.argv[1:])


def heading(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def duration(timed: Timed) -> str:
    return f"{timed.seconds:.2f} s" if timed.seconds >= 1 else f"{timed.seconds * 1000:.3g} ms"


def ratio(theirs: Timed, ours: Timed) -> str:
    return f"{theirs.seconds / ours.seconds:.1f}x"
