"""Counters that a server's processes add up between them.

A count is one addition in mapped memory: every process sees it at once, and it outlives the process that
made it. prometheus-client's own shared counters work alike, but take a lock and ask for the process id at
each addition, which a prediction of some microseconds would feel.
"""

import mmap
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import orjson

from engine.arrays import Floats

Labels = tuple[str, ...]

# Of one counter in one process. Later series are counted together, with every label OVERFLOW.
MAX_SERIES = 5000
OVERFLOW = "(other)"


class SharedCounter:
    """Series of `width` numbers each. One thread at a time may add to them.

    Each process has two files in `folder`: its values as float64, and their labels, a line of JSON for each
    series. With no `folder` the process is alone, and writes no file.
    """

    def __init__(self, name: str, folder: Path | None, width: int = 1) -> None:
        self._name = name
        self._width = width
        self._series: dict[Labels, memoryview[float]] = {}
        self._unannounced: dict[int, Labels] = {}
        self._labels_file = folder / f"{name}.{uuid.uuid4().hex}.labels" if folder else None
        n_bytes = 8 * width * (MAX_SERIES + 1)
        if self._labels_file:
            with self._labels_file.with_suffix(".values").open("w+b", buffering=0) as file:
                file.write(bytes(n_bytes))  # a hole in the file would crash us once the disk is full
                memory = mmap.mmap(file.fileno(), n_bytes)
        else:
            memory = mmap.mmap(-1, n_bytes)
        self._values = memoryview(memory).cast("d")

    def series(self, labels: Labels) -> "memoryview[float]":
        """The numbers to add to."""
        return self._series.get(labels) or self._new_series(labels)

    def totals(self) -> dict[Labels, Floats]:
        """Over every process that has run, dead ones too, so that no total ever falls."""
        self._announce()
        totals: dict[Labels, Floats] = {}
        for labels, values in self._every_series():
            totals[labels] = totals.get(labels, 0.0) + values
        return totals

    def _new_series(self, labels: Labels) -> "memoryview[float]":
        slot = len(self._series)
        if slot >= MAX_SERIES:
            labels = (OVERFLOW,) * len(labels)
        if labels not in self._series:
            self._series[labels] = self._values[slot * self._width :][: self._width]
            self._unannounced[slot] = labels
            self._announce()
        return self._series[labels]

    def _announce(self) -> None:
        """A full disk fails no request. The series is counted meanwhile, and shows once there is room."""
        with suppress(OSError):
            for slot, labels in self._unannounced.copy().items():
                if self._labels_file:
                    with self._labels_file.open("ab") as file:
                        file.write(b"\n" + orjson.dumps([slot, *labels]))
                self._unannounced.pop(slot, None)

    def _every_series(self) -> Iterator[tuple[Labels, Floats]]:
        if not self._labels_file:
            yield from ((labels, np.array(values)) for labels, values in self._series.copy().items())
            return
        for labels_file in self._labels_file.parent.glob(f"{self._name}.*.labels"):
            values = np.fromfile(labels_file.with_suffix(".values")).reshape(-1, self._width)
            for line in set(labels_file.read_bytes().splitlines()):  # two threads may announce one series
                try:
                    slot, *labels = orjson.loads(line)
                except orjson.JSONDecodeError:  # half written
                    continue
                yield tuple(labels), values[slot]
