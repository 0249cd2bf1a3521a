"""Timing contenders side by side, and printing the result as a Markdown table."""

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psutil

_ROUNDS = 3
_SECONDS_A_TURN = 0.15


class Timed(NamedTuple):
    seconds: float
    result: Any


def race(seconds_each: float = 8, /, **contenders: Callable[[], Any]) -> dict[str, Timed]:
    """Each one's median time. They take turns, so that a busy moment falls on all of them.

    One that has used up `seconds_each` takes no more turns.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    results = {}
    for _ in range(_ROUNDS):
        for name, run in contenders.items():
            turn_ends = time.perf_counter() + _SECONDS_A_TURN
            while time.perf_counter() < turn_ends and sum(times[name]) < seconds_each:
                started = time.perf_counter()
                results[name] = run()
                times[name].append(time.perf_counter() - started)
    return {name: Timed(statistics.median(times[name]), results[name]) for name in contenders}


def peak_growth(run: Callable[[], Any], processes: Sequence[psutil.Process] = ()) -> int:
    """The most bytes by which the processes, by default this one, each grow during `run`. Linux only."""
    processes = processes or [psutil.Process()]
    for process in processes:
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # forgets the peak so far
    resting = sum(process.memory_info().rss for process in processes)
    run()
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in processes)
    return max(0, sum(int(status.split("VmHWM:")[1].split()[0]) * 1024 for status in statuses) - resting)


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
