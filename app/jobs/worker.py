"""The loop inside a worker process: take an attempt, run its task, record how it ended."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection

from app.errors import ServiceError
from app.jobs import service as jobs
from app.jobs.process import IDLE
from app.storage.database import Database
from engine.errors import InputError

logger = logging.getLogger(__name__)

Progress = Callable[[float], None]
# A task does the work and publishes it with `jobs.finish`.
Task = Callable[[Database, jobs.Attempt, Progress], None]


def run_tasks(pipe: Connection, database: Database, tasks: Mapping[str, Task]) -> None:
    sending = threading.Lock()  # the engine reports progress from several threads

    def report(fraction: float) -> None:
        with sending:
            pipe.send(float(fraction))

    with suppress(EOFError, ConnectionError):  # the server has gone
        while True:
            pipe.send(IDLE)
            attempt = pipe.recv()
            if error := _run(tasks[attempt.task], database, attempt, report):
                with database.writing() as session:
                    jobs.fail(session, attempt, error)


def _run(
    task: Task, database: Database, attempt: jobs.Attempt, report: Progress
) -> InputError | ServiceError | None:
    try:
        with suppress(jobs.AttemptOverError):
            task(database, attempt, report)
    except (InputError, ServiceError) as error:
        return error.with_traceback(None)  # the traceback would keep the job's arrays alive
    except MemoryError:
        return ServiceError("out_of_memory", "The job ran out of memory. Use fewer rows or a smaller model.")
    except Exception:
        logger.exception("Job %s failed", attempt.job_id)
        return ServiceError("internal_error", f"Job {attempt.job_id} failed; the server's log has the cause.")
    return None
