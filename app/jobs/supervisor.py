"""A thread that keeps one worker process alive and fed, and holds the lease on what it is doing."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

from app.errors import ServiceError
from app.jobs import service as jobs
from app.jobs.process import IDLE, WorkerDiedError, WorkerProcess
from app.settings import Settings
from app.storage.database import Database

logger = logging.getLogger(__name__)

# How often progress is recorded, and how soon another process's new job or cancellation is noticed.
TICK_SECONDS = 0.4


@dataclass
class Supervisor:
    database: Database
    settings: Settings
    entry: str
    on_job_end: Callable[[str], None]
    stopping: threading.Event
    warmed_up: threading.Event
    work_waiting: threading.Event = field(default_factory=threading.Event)

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                with closing(WorkerProcess(self.entry, self.settings)) as worker:
                    self._feed(worker)
            except WorkerDiedError as death:
                logger.warning("A worker process died (%s); starting another.", death)
                self.stopping.wait(TICK_SECONDS)
            except Exception:  # the database may be away for a while; any lease simply runs out
                logger.exception("Could not supervise a worker process; starting another.")
                self.stopping.wait(self.settings.job_lease_seconds / 3)

    def _feed(self, worker: WorkerProcess) -> None:
        """Returns when the worker has to be killed."""
        while worker.receive(TICK_SECONDS) != IDLE:
            if self.stopping.is_set():
                return
        self.warmed_up.set()
        while attempt := self._next_attempt(worker):
            try:
                if not self._watch(worker, attempt):
                    return
            except WorkerDiedError as death:
                self._retry_or_fail(attempt, str(death))
                raise
            finally:
                self.on_job_end(attempt.job_id)

    def _next_attempt(self, worker: WorkerProcess) -> jobs.Attempt | None:
        while not self.stopping.is_set():
            self.work_waiting.clear()
            worker.receive(0)  # raises if it died while idle, before a job is blamed for that
            attempt = jobs.claim(self.database, self.settings.job_lease_seconds)
            if attempt is None:
                self.work_waiting.wait(TICK_SECONDS)
            elif attempt.number > self.settings.job_attempts:
                self._retry_or_fail(attempt, "its server stopped answering")
            else:
                return attempt
        return None

    def _watch(self, worker: WorkerProcess, attempt: jobs.Attempt) -> bool:
        """Sees the attempt through. False means that the worker is busy with work no longer wanted."""
        worker.send(attempt)
        progress, next_tick = 0.0, time.monotonic() + TICK_SECONDS
        while (message := worker.receive(max(0.0, next_tick - time.monotonic()))) != IDLE:
            if isinstance(message, float):
                progress = max(progress, min(message, 0.99))  # 1 is for work that has been stored
            if time.monotonic() >= next_tick:
                with self.database.writing() as session:
                    if self.stopping.is_set():
                        jobs.release(session, attempt, counted=False)
                        return False
                    if not jobs.renew(session, attempt, self.settings.job_lease_seconds, progress):
                        return False
                next_tick = time.monotonic() + TICK_SECONDS
        return True

    def _retry_or_fail(self, attempt: jobs.Attempt, cause: str) -> None:
        with self.database.writing() as session:
            if attempt.number < self.settings.job_attempts:
                jobs.release(session, attempt, counted=True)
            else:
                message = (
                    f"The worker died on every attempt at this job (last: {cause}). "
                    "The usual cause is too little memory: use fewer rows or a smaller model."
                )
                jobs.fail(session, attempt, ServiceError("worker_died", message))
