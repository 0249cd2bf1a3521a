"""The threads that share a booster's passes over its rows."""

from concurrent.futures import Future

from engine.threads import start_thread
from engine.train.boost import passes
from engine.train.boost.records import Rows


class Crew:
    def __init__(self) -> None:
        self._rows: Rows | None = None
        self._helpers: dict[int, Future[None]] = {}

    def run(self, rows: Rows, kind: int, n_jobs: int) -> None:
        if rows is not self._rows:  # helpers hold on to the arrays that they were started with
            self.dismiss()
            self._rows = rows
        for lane in range(1, len(rows.shard_edges) - 1):
            if lane not in self._helpers or self._helpers[lane].done():
                self._helpers[lane] = start_thread(passes.assist, rows, lane)
        passes.run(rows, kind, n_jobs)

    def dismiss(self) -> None:
        """Frees the helpers' cores until the next `run`."""
        if self._rows and self._helpers:
            self._rows.board[passes.DISMISSED] = 1
            while self._helpers:
                helper = self._helpers.popitem()[1]
                if not helper.cancel():
                    helper.result()
            self._rows.board[passes.DISMISSED] = 0
