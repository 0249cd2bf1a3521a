"""Counters that a server's processes add up between them.

A count is one addition in mapped memory: every process sees it at once, and it outlives the process that
made it. prometheus-client's own shared counters work alike, but take a lock and ask for the process id at
each addition, which a prediction of some microseconds would feel.
"""

import mmap
import uuid
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import orjson

Labels = tuple[str, ...]

# Of one counter in one process. Later series are counted together, with every label OVERFLOW.
MAX_SERIES = 5000
OVERFLOW = "(other)"
_N_BYTES = 8 * (MAX_SERIES + 1)


class SharedCounter:
    """One thread at a time may add. With no `folder` the process is alone, and writes no file.

    Each process has two files there: its values as float64, and their labels, a line of JSON for each.
    """

    def __init__(self, name: str, folder: Path | None) -> None:
        self._name = name
        self._slots: dict[Labels, int] = {}
        self._labels_file = folder / f"{name}.{uuid.uuid4().hex}.labels" if folder else None
        if self._labels_file:
            with self._labels_file.with_suffix(".values").open("w+b", buffering=0) as file:
                file.write(bytes(_N_BYTES))  # a hole in the file would crash us once the disk is full
                memory = mmap.mmap(file.fileno(), _N_BYTES)
        else:
            memory = mmap.mmap(-1, _N_BYTES)
        self._values = memoryview(memory).cast("d")

    def add(self, labels: Labels, amount: float = 1.0) -> None:
        slot = self._slots.get(labels)
        if slot is None and (slot := self._new_slot(labels)) is None:
            return
        self._values[slot] += amount

    def totals(self) -> dict[Labels, float]:
        """Over every process that has run, dead ones too, so that no total ever falls."""
        totals: dict[Labels, float] = defaultdict(float)
        for labels, value in self._every_series():
            totals[labels] += value
        return totals

    def _new_slot(self, labels: Labels) -> int | None:
        if len(self._slots) >= MAX_SERIES:
            labels = (OVERFLOW,) * len(labels)
        if labels not in self._slots and self._record(labels):
            self._slots[labels] = len(self._slots)
        return self._slots.get(labels)

    def _record(self, labels: Labels) -> bool:
        """Tells the other processes of the next slot. A full disk loses a count, never a request."""
        if self._labels_file:
            try:
                with self._labels_file.open("ab") as file:
                    file.write(b"\n" + orjson.dumps([len(self._slots), *labels]))
            except OSError:
                return False
        return True

    def _every_series(self) -> Iterator[tuple[Labels, float]]:
        if not self._labels_file:
            yield from zip(list(self._slots), self._values, strict=False)
            return
        for labels_file in self._labels_file.parent.glob(f"{self._name}.*.labels"):
            values = memoryview(labels_file.with_suffix(".values").read_bytes()).cast("d")
            for line in labels_file.read_bytes().splitlines():
                try:
                    slot, *labels = orjson.loads(line)
                except orjson.JSONDecodeError:  # half written
                    continue
                yield tuple(labels), values[slot]
