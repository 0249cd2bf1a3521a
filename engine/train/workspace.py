"""One thread's scratch arrays, kept between trees: fresh memory costs a page fault every 4 kB."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from engine.train.arrange import GROUP
from engine.train.draw import CONTEST_CELLS
from engine.train.line_up import DIGIT_BITS, MAX_CELLS
from engine.train.records import ENTRY, LEVEL, RUN, SAMPLE

# Entries that are lined up, tallied and scored together: enough to repay each NumPy call, and few
# enough to stay in the cache.
BLOCK_SIZE = 2**15
_LARGEST_KEPT = 2**18


class Workspace:
    """Room for a node of `size` samples, levels or classes."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.spare_keys = np.empty(size + 1, np.int64)
        self.for_line_up = (
            np.empty(size, np.uint32),
            np.empty(size, np.int64),
            self.spare_keys,
            np.empty(2**DIGIT_BITS, np.uint32),
            np.zeros(MAX_CELLS, ENTRY),
        )
        self.for_arrange = (np.empty(size, GROUP), np.empty(size, np.int64), np.empty(size))
        self.for_tally = (np.empty((2, size)), np.empty((2, size), np.int64))
        self.for_partition = (
            np.empty(size, SAMPLE),
            np.full(size + 1, -1, np.int32),
            np.empty(size, np.int64),
        )
        # A block ends with the contest that fills it, which is one large node's trial or a small node's all.
        self.lines = np.empty(BLOCK_SIZE + CONTEST_CELLS, RUN)
        self.contests = np.empty((3, len(self.lines)), np.int64)
        self.tolerances = np.empty(len(self.lines))
        self.make_room(BLOCK_SIZE + size + 1)

    def make_room(self, n_entries: int) -> None:
        n_entries += 72  # rows a power of two apart would compete for the same cache sets
        self.entries = np.empty(n_entries, ENTRY)
        self.runs = np.empty(n_entries // 2, RUN)
        self.levels = np.empty(n_entries, LEVEL)
        self.cuts = np.empty((6, n_entries))
        self.side_scores = np.empty((2, n_entries))
        self.cut_after = np.empty(n_entries, np.uint32)


_idle: list[Workspace] = []


@contextmanager
def borrow_workspace(size: int) -> Iterator[Workspace]:
    try:
        space = _idle.pop()
    except IndexError:
        space = None
    if space is None or space.size < size:
        space = Workspace(max(size, CONTEST_CELLS))
    yield space
    if space.size <= _LARGEST_KEPT:
        _idle.append(space)
