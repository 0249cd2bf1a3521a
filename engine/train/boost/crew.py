"""The threads that share a booster's passes over its rows."""

from concurrent.futures import Future

from engine.threads import start_thread
from engine.train.boost import passes
from engine.train.boost.records import Rows


class Crew:
    def __init__(self) -> None:
        self._rows: Rows | None = None
        self._helpers: dict[int, Future[None]] = {}
        self._n_left = self._n_replaced = 0

    def run(self, rows: Rows, kind: int, n_jobs: int) -> None:
        if rows is not self._rows:  # helpers hold on to the arrays that they were started with
            self.dismiss()
            self._rows = rows
            self._helpers = {
                lane: start_thread(passes.assist, rows, lane) for lane in range(1, len(rows.shard_edges) - 1)
            }
        elif self._n_left > self._n_replaced:
            for lane in [lane for lane, helper in self._helpers.items() if helper.done()]:
                self._helpers[lane] = start_thread(passes.assist, rows, lane)
                self._n_replaced += 1
        self._n_left = passes.run(rows, kind, n_jobs)

    def dismiss(self) -> None:
        """Frees the helpers' cores until the next `run`."""
        if self._rows:
            self._rows.board[passes.DISMISSED] = 1
            for helper in self._helpers.values():
                if not helper.cancel():
                    helper.result()
                    self._n_replaced += 1
            self._rows.board[passes.DISMISSED] = 0
            self._rows, self._helpers = None, {}
