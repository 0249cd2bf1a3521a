"""A thread that keeps one worker process alive and fed, and holds the lease on what it is doing."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from sqlalchemy.exc import OperationalError

from app.errors import UnavailableError
from app.jobs import failures
from app.jobs import service as jobs
from app.jobs.machine import count_memory_kills
from app.jobs.process import IDLE, WorkerDiedError, WorkerProcess
from app.settings import Settings
from app.storage.database import Database

logger = logging.getLogger(__name__)

# How often progress is recorded, and how soon a cancellation is noticed.
TICK_SECONDS = 0.4
# How often a job's time and memory are checked.
GLANCE_SECONDS = 0.05


@dataclass
class Supervisor:
    database: Database
    settings: Settings
    entry: str
    poll_seconds: float  # how soon another process's new job is noticed
    on_job_end: Callable[[str], None]
    stopping: threading.Event
    warmed_up: threading.Event
    work_waiting: threading.Event = field(default_factory=threading.Event)
    _idle_mb: float = 0.0
    _is_cut_off: bool = False

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                with closing(WorkerProcess(self.entry, self.settings)) as worker:
                    self._feed(worker)
            except WorkerDiedError as death:
                logger.warning("A worker process died (%s); starting another.", death)
                self.stopping.wait(TICK_SECONDS)
            except Exception:  # any lease simply runs out
                logger.exception("Could not supervise a worker process; starting another.")
                self.stopping.wait(self.settings.job_lease_seconds / 3)

    def _feed(self, worker: WorkerProcess) -> None:
        """Returns when the worker has to be replaced."""
        while worker.receive(TICK_SECONDS) != IDLE:
            if self.stopping.is_set():
                return
        self._idle_mb = worker.resident_mb()
        self.warmed_up.set()
        while attempt := self._next_attempt(worker):
            memory_kills = count_memory_kills()
            try:
                if not self._watch(worker, attempt):
                    return
            except WorkerDiedError as death:
                starved = death.was_killed and count_memory_kills() > memory_kills
                self._retry_or_fail(
                    attempt, failures.out_of_memory() if starved else failures.died(str(death))
                )
                raise
            finally:
                self.on_job_end(attempt.job_id)
            # What the allocator kept would count against the next job.
            if self._share_of_memory(worker) > 0.5:
                return

    def _next_attempt(self, worker: WorkerProcess) -> jobs.Attempt | None:
        while not self.stopping.is_set():
            self.work_waiting.clear()
            worker.receive(0)  # raises if it died while idle, before a job is blamed for that
            attempt = None
            with self._riding_out_outages():
                attempt = jobs.claim(self.database, self.settings.job_lease_seconds)
            if attempt is None:
                self.work_waiting.wait(self.poll_seconds)
            elif attempt.number > self.settings.job_attempts:
                self._retry_or_fail(attempt, failures.died("its server or the database stopped answering"))
            else:
                return attempt
        return None

    def _watch(self, worker: WorkerProcess, attempt: jobs.Attempt) -> bool:
        """Sees the attempt through. False means that the worker is of no more use."""
        worker.send(attempt)
        started = renewed = time.monotonic()
        progress = 0.0
        while (message := worker.receive(GLANCE_SECONDS)) != IDLE:
            if isinstance(message, float):
                progress = min(message, 0.99)  # 1 is for work that has been stored
            failure = self._limit_passed(worker, time.monotonic() - started)
            if failure or self.stopping.is_set():
                worker.close()  # first, for it may hold the database's lock
                self._end(attempt, failure, counted=False)
                return False
            if time.monotonic() - renewed >= TICK_SECONDS:
                if not self._renew(attempt, progress):
                    return False
                renewed = time.monotonic()
        return True

    def _limit_passed(self, worker: WorkerProcess, seconds: float) -> failures.Failure | None:
        if seconds > self.settings.job_timeout_seconds:
            return failures.over_time_limit(self.settings)
        return failures.over_memory_limit(self.settings) if self._share_of_memory(worker) > 1 else None

    def _share_of_memory(self, worker: WorkerProcess) -> float:
        limit = self.settings.job_memory_mb
        return (worker.resident_mb() - self._idle_mb) / limit if limit else 0.0

    def _renew(self, attempt: jobs.Attempt, progress: float) -> bool:
        """While the database is away, the work is taken to be still wanted."""
        with self._riding_out_outages(), self.database.writing() as session:
            return jobs.renew(session, attempt, self.settings.job_lease_seconds, progress)
        return True

    def _retry_or_fail(self, attempt: jobs.Attempt, failure: failures.Failure) -> None:
        self._end(attempt, failure if attempt.number >= self.settings.job_attempts else None, counted=True)

    def _end(self, attempt: jobs.Attempt, failure: failures.Failure | None, *, counted: bool) -> None:
        with self.database.writing() as session:
            if failure:
                logger.warning("Job %s failed: %s", attempt.job_id, failure.message)
                jobs.fail(session, attempt, failure)
            else:
                jobs.release(session, attempt, counted=counted)

    @contextmanager
    def _riding_out_outages(self) -> Iterator[None]:
        try:
            yield
            self._is_cut_off = False
        except (OperationalError, UnavailableError) as error:
            if not self._is_cut_off:
                logger.warning("Jobs are waiting for the database: %s", getattr(error, "orig", error))
            self._is_cut_off = True
