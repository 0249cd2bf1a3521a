"""Telling of long work: to a caller's function, or as a bar on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

# A stage such as "Training", and the share of it that is done, or None where that is not known.
OnProgress = Callable[[str, float | None], None]


@contextmanager
def reporting(progress: bool | OnProgress, stage: str) -> Iterator[Callable[[float | None], None]]:
    if callable(progress):
        yield partial(progress, stage)
    elif progress and sys.stderr and sys.stderr.isatty():
        with _bar(stage) as show:
            yield show
    else:
        yield lambda _: None


@contextmanager
def _bar(stage: str) -> Iterator[Callable[[float | None], None]]:
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = [*Progress.get_default_columns()[:-1], TimeElapsedColumn()]
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        bars.add_task(stage, total=None)
        [bar] = bars.tasks

        def show(done: float | None) -> None:
            bar.total, bar.completed = (None, 0) if done is None else (1, done)  # with no total, it pulses

        yield show
