"""A worker whose tasks misbehave on request, for the tests of the job runner."""

import logging
import os
import time
from pathlib import Path

from sqlalchemy.exc import OperationalError

from app.jobs import service as jobs
from app.jobs.worker import run_tasks
from app.storage.database import Database
from engine.errors import InputError


def succeed(database, attempt, report):
    with database.writing() as session:
        jobs.finish(session, attempt, {"pid": os.getpid()})


def crash_at_first(database, attempt, report):
    if attempt.number <= attempt.payload["crashes"]:
        os._exit(7)
    succeed(database, attempt, report)


def hang(database, attempt, report):
    Path(attempt.payload["pid_file"]).write_text(str(os.getpid()))
    report(0.5)
    time.sleep(600)


def hoard(database, attempt, report):
    held = []
    for _ in range(attempt.payload["mb"] // 10):
        held.append(b"x" * (10 * 2**20))
        time.sleep(0.01)
    succeed(database, attempt, report)


def lose_the_database_once(database, attempt, report):
    if attempt.number == 1:
        raise OperationalError(None, None, ConnectionError())
    succeed(database, attempt, report)


def refuse(database, attempt, report):
    raise InputError("too_few_rows", "Add rows.")


def blunder(database, attempt, report):
    raise KeyError("a private detail")


def main(pipe, settings):
    logging.disable()  # the blunder's traceback would land in the middle of pytest's report
    tasks = {
        task.__name__: task
        for task in (succeed, crash_at_first, hang, hoard, lose_the_database_once, refuse, blunder)
    }
    run_tasks(pipe, Database(settings.database_url), tasks)
