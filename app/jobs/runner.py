"""A process's workers, and the requests that wait on jobs."""

import asyncio
import atexit
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from app.jobs import service as jobs
from app.jobs.supervisor import TICK_SECONDS, Supervisor
from app.settings import Settings
from app.storage.database import Database
from app.storage.tables import JobRow

SHORTEST_PAUSE_SECONDS = 0.02


class Runner:
    def __init__(
        self, database: Database, settings: Settings, entry: str, poll_seconds: float = TICK_SECONDS
    ) -> None:
        self._database = database
        self._stopping = threading.Event()
        self.warmed_up = threading.Event()
        self._waiters: dict[Callable[[], object], str] = {}
        self._waits_end_at = math.inf
        self._supervisors = [
            Supervisor(database, settings, entry, poll_seconds, self._wake, self._stopping, self.warmed_up)
            for _ in range(settings.job_workers)
        ]
        self._threads = [
            threading.Thread(target=self._supervise, args=(supervisor,), daemon=True)
            for supervisor in self._supervisors
        ]

    def start(self) -> None:
        if not self._threads:
            self.warmed_up.set()
        for thread in self._threads:
            thread.start()
        atexit.register(self.stop)  # or multiprocessing would wait for ever on workers that ignore SIGTERM

    def stop(self) -> None:
        """Kills the workers, and puts their jobs back in the queue."""
        self._stopping.set()
        self._announce_work()
        for thread in self._threads:
            thread.join()
        atexit.unregister(self.stop)

    def end_waits_in(self, seconds: float) -> None:
        """Has every request that waits on a job answer by then, so that a shutdown cuts none off."""
        self._waits_end_at = min(self._waits_end_at, time.monotonic() + seconds)

    async def wait(self, job_id: str, seconds: float) -> JobRow:
        """Has a newly queued job started, and returns it when it ends or the time is up."""
        started = time.monotonic()
        ended = asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, ended.set)
        self._waiters[wake] = job_id
        self._announce_work()
        try:
            while True:
                deadline = min(started + seconds, self._waits_end_at)
                now = time.monotonic()
                with suppress(TimeoutError):
                    await asyncio.wait_for(ended.wait(), min(self._pause(now - started), deadline - now))
                ended.clear()
                job = await asyncio.to_thread(jobs.find_job, self._database, job_id)
                if job.status not in jobs.UNFINISHED or time.monotonic() >= deadline:
                    return job
        finally:
            del self._waiters[wake]

    def _pause(self, waited: float) -> float:
        """Our own workers wake a waiter at once. Without any, it looks often while the job is young."""
        return (
            TICK_SECONDS if self._supervisors else min(TICK_SECONDS, max(SHORTEST_PAUSE_SECONDS, waited / 8))
        )

    def _supervise(self, supervisor: Supervisor) -> None:
        # The first worker warms up alone, so that the service is ready sooner.
        while supervisor is not self._supervisors[0] and not self.warmed_up.wait(TICK_SECONDS):
            if self._stopping.is_set():
                return
        supervisor.run()

    def _announce_work(self) -> None:
        for supervisor in self._supervisors:
            supervisor.work_waiting.set()

    def _wake(self, job_id: str) -> None:
        for wake, awaited in self._waiters.copy().items():
            if awaited == job_id:
                wake()
