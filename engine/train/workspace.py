"""One thread's scratch arrays, kept between trees: fresh memory costs a page fault every 4 kB."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from engine.threads import Item, Result, run_each
from engine.train.arrange import GROUP
from engine.train.counting import MAX_CELLS
from engine.train.draw import CONTEST_CELLS
from engine.train.records import ENTRY, LEVEL, RUN, SAMPLE
from engine.train.sorting import ONE_PASS_BITS

# Entries that are lined up, tallied and scored together: enough to repay each NumPy call, and few
# enough to stay in the cache.
BLOCK_SIZE = 2**16
_MOST_ENTRIES_KEPT = 2**19


class Workspace:
    """Room for a node of `size` samples, levels or classes."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.for_arrange = (np.empty(size, GROUP), *np.empty((2, size), np.int64), np.empty(size))
        self.for_tally, self.for_medians = np.empty((2, size)), np.empty((2, size), np.int64)
        # A block ends with the contest that fills it, which is one large node's trial or a small node's all.
        self.lines = np.empty(BLOCK_SIZE + CONTEST_CELLS, RUN)
        self.contests = np.empty((2, len(self.lines)), np.int64)
        self.tolerances = np.empty(len(self.lines))
        self.make_room(BLOCK_SIZE + size + 1)

        # Sorting and moving never overlap, so they share memory.
        spare = np.empty(size + 1, SAMPLE)
        self.spare_keys, sorted_keys, ranks, values = spare.view(np.int64).reshape(4, -1)
        buckets, cells = np.empty(2**ONE_PASS_BITS, np.uint32), np.zeros((3, MAX_CELLS + 24))
        self.for_line_up = (
            ranks.view(np.uint32),
            sorted_keys,
            self.spare_keys,
            buckets,
            cells,
            values.view(np.float64),
        )
        self.for_partition = (
            spare,
            np.zeros(size + 1, np.int32),
            np.empty(2 * size, np.int64),
            values.view(np.float64),
        )

    def make_room(self, n_entries: int) -> None:
        n_entries += 72  # rows a power of two apart would compete for the same cache sets
        self.entries = np.empty(n_entries, ENTRY)
        self.runs = np.empty(n_entries // 2, RUN)
        self.levels = np.empty(n_entries, LEVEL)
        self.cuts = np.empty((6, n_entries))
        self.side_scores = np.empty((2, n_entries))
        self.cut_after = np.empty(n_entries, np.uint32)


_idle: list[Workspace] = []
_lock = threading.Lock()


@contextmanager
def borrow_workspace(size: int) -> Iterator[Workspace]:
    with _lock:
        space = _idle.pop() if _idle else None
    if space is None or space.size < size:
        space = Workspace(1 << (max(size, CONTEST_CELLS) - 1).bit_length())  # untouched memory is free
    yield space
    with _lock:
        _idle.append(space)


def run_with_workspaces(
    work: Callable[[Item, Workspace], Result], items: Sequence[Item], own: Workspace, threads: int
) -> list[Result]:
    """As `run_each`. The calling thread works in its `own` space, and the others borrow theirs."""
    caller = threading.get_ident()

    def run(item: Item) -> Result:
        if threading.get_ident() == caller:
            return work(item, own)
        with borrow_workspace(own.size) as borrowed:
            return work(item, borrowed)

    return run_each(run, items, threads)


def release_large_workspaces() -> None:
    with _lock:
        _idle[:] = [space for space in _idle if len(space.entries) <= _MOST_ENTRIES_KEPT]
