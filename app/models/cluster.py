"""Hands a training's independent pieces to Dask. Only worker processes import this module."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from app.errors import ServiceError, UnavailableError
from engine.threads import INTERRUPTION, Item, Result
from engine.train.ranking import Ranked

WAIT_SECONDS = 30  # for the scheduler, and for it to have a worker
TABLE_SENDS = 3


@contextmanager
def connect(address: str | None) -> Iterator["DaskCluster | None"]:
    """The connection is made when the first piece needs it."""
    cluster = DaskCluster(address) if address else None
    try:
        yield cluster
    finally:
        if cluster:
            cluster.close()


class DaskCluster:
    """For one table. Dask runs a dead worker's pieces again, and drops all once this process is gone."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._client: Any = None
        self._table: Any = None

    @property
    def cores(self) -> int:
        return max(1, sum(self._with_workers().nthreads().values()))

    def map(
        self,
        work: Callable[[Ranked, Item, int], Result],
        ranked: Ranked,
        items: Sequence[Item],
        on_done: Callable[[Item], None],
    ) -> list[Result]:
        results: dict[int, Result] = {}
        for _ in range(TABLE_SENDS):
            client = self._with_workers()
            if self._table is None:
                self._table = client.scatter(replace(ranked, cluster=None), broadcast=True, hash=False)
            waiting = {
                # Wrapped, or Dask would search each item for tasks and keys of its own.
                client.submit(_Piece(work, item), self._table, pure=False): position
                for position, item in enumerate(items)
                if position not in results
            }
            try:
                for future in self._as_they_end(waiting):
                    results[waiting[future]] = future.result()
                    on_done(items[waiting[future]])
                return [results[position] for position in range(len(items))]
            except CancelledError:  # every worker that held the table has died
                self._table = None
        raise UnavailableError("cluster_unavailable", "The Dask cluster kept losing its workers.")

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _as_they_end(self, futures: Any) -> Iterator[Any]:
        from distributed import KilledWorker, as_completed

        for future in as_completed(futures, loop=self._client.loop):
            if future.status == "error" and isinstance(future.exception(), KilledWorker):
                message = "A piece of this job killed every Dask worker that ran it. Give them more memory."
                raise ServiceError("worker_died", message)
            yield future

    def _with_workers(self) -> Any:
        try:
            from distributed import Client

            self._client = self._client or Client(self._address, timeout=WAIT_SECONDS, set_as_default=False)
            self._client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except ImportError as error:
            message = "NAMU_DASK_SCHEDULER is set, but Dask is absent. Install Namu with its `dask` extra."
            raise ServiceError("cluster_unavailable", message) from error
        except (OSError, ValueError) as error:
            message = (
                "No Dask scheduler with a worker answers at NAMU_DASK_SCHEDULER. Start them, or unset it."
            )
            raise UnavailableError("cluster_unavailable", message) from error
        return self._client


class _AbandonedError(Exception):
    """Nobody waits for the piece any more."""


class _Piece:
    def __init__(self, work: Callable[[Ranked, Any, int], Any], item: Any) -> None:
        self._work, self._item = work, item

    def __call__(self, ranked: Ranked) -> Any:
        from distributed import get_worker

        worker = get_worker()
        task = worker.state.tasks[worker.get_current_task()]

        def stop_if_cancelled() -> None:  # Dask itself only throws the result away
            if task.state == "cancelled":
                raise _AbandonedError

        token = INTERRUPTION.set(stop_if_cancelled)
        try:
            return self._work(ranked, self._item, 1)  # a Dask worker runs a piece on each of its threads
        finally:
            INTERRUPTION.reset(token)
