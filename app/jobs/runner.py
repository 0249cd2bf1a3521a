"""A server process's workers, and the requests that wait on them."""

import asyncio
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


class Runner:
    def __init__(self, database: Database, settings: Settings, entry: str) -> None:
        self._database = database
        self._stopping = threading.Event()
        self.warmed_up = threading.Event()
        self._waiters: dict[str, Callable[[], object]] = {}
        self._supervisors = [
            Supervisor(database, settings, entry, self._wake_waiter, self._stopping, self.warmed_up)
            for _ in range(settings.job_workers)
        ]
        self._threads = [
            threading.Thread(target=self._supervise, args=(supervisor,), daemon=True)
            for supervisor in self._supervisors
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Kills the workers, and puts their jobs back in the queue."""
        self._stopping.set()
        self._announce_work()
        for thread in self._threads:
            thread.join()

    async def wait(self, job_id: str, seconds: float) -> JobRow:
        """Has a newly queued job started, and returns it when it ends or the time is up."""
        deadline = time.monotonic() + seconds
        ended = asyncio.Event()
        self._waiters[job_id] = partial(asyncio.get_running_loop().call_soon_threadsafe, ended.set)
        self._announce_work()
        try:
            while True:
                # Our own workers wake us at once; the tick is for a job that another process took.
                with suppress(TimeoutError):
                    await asyncio.wait_for(ended.wait(), min(TICK_SECONDS, deadline - time.monotonic()))
                ended.clear()
                job = await asyncio.to_thread(jobs.find_job, self._database, job_id)
                if job.status not in jobs.UNFINISHED or time.monotonic() >= deadline:
                    return job
        finally:
            del self._waiters[job_id]

    def _supervise(self, supervisor: Supervisor) -> None:
        # The first worker warms up alone, so that the service is ready sooner.
        while supervisor is not self._supervisors[0] and not self.warmed_up.wait(TICK_SECONDS):
            if self._stopping.is_set():
                return
        supervisor.run()

    def _announce_work(self) -> None:
        for supervisor in self._supervisors:
            supervisor.work_waiting.set()

    def _wake_waiter(self, job_id: str) -> None:
        if wake := self._waiters.get(job_id):
            wake()
