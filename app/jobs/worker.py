"""The loop inside a worker process: take an attempt, run its task, record how it ended."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection

from sqlalchemy.exc import OperationalError

from app.errors import ServiceError
from app.jobs import failures
from app.jobs import service as jobs
from app.jobs.machine import give_way
from app.jobs.process import IDLE
from app.storage.database import Database
from engine.errors import InputError

logger = logging.getLogger(__name__)

# Each report wakes a thread in the process that is serving predictions.
PROGRESS_STEP = 0.002

Progress = Callable[[float], None]
# A task does the work and publishes it with `jobs.finish`.
Task = Callable[[Database, jobs.Attempt, Progress], None]


def run_tasks(pipe: Connection, database: Database, tasks: Mapping[str, Task]) -> None:
    give_way()
    with suppress(EOFError, ConnectionError):  # the server has gone
        while True:
            pipe.send(IDLE)
            attempt = pipe.recv()
            try:
                if failure := _run(tasks[attempt.task], database, attempt, _reporter(pipe)):
                    with database.writing() as session:
                        jobs.fail(session, attempt, failure)
            except OperationalError as error:
                logger.warning("Job %s will run again when its lease is out: %s", attempt.job_id, error.orig)


def _reporter(pipe: Connection) -> Progress:
    sending = threading.Lock()  # the engine reports progress from several threads
    sent = 0.0

    def report(fraction: float) -> None:
        nonlocal sent
        with sending:
            if fraction >= sent + PROGRESS_STEP:
                sent = float(fraction)
                try:
                    pipe.send(sent)
                except ConnectionError:  # the server has gone, which is no fault of the job's
                    raise jobs.AttemptOverError from None

    return report


def _run(task: Task, database: Database, attempt: jobs.Attempt, report: Progress) -> failures.Failure | None:
    try:
        with suppress(jobs.AttemptOverError):
            task(database, attempt, report)
    except (InputError, ServiceError) as error:
        return error.with_traceback(None)  # the traceback would keep the job's arrays alive
    except MemoryError:
        return failures.out_of_memory()
    except OperationalError:  # no fault of the job's
        raise
    except Exception:
        logger.exception("Job %s failed", attempt.job_id)
        return ServiceError("internal_error", f"Job {attempt.job_id} failed; the server's log has the cause.")
    return None
