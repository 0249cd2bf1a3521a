"""The jobs that go back to a model's rows. Only worker processes import this module."""

from app.jobs import service as jobs
from app.jobs.worker import Progress
from app.storage.database import Database


def explain_split(database: Database, attempt: jobs.Attempt, report: Progress) -> None: ...


def tabulate_pruning(database: Database, attempt: jobs.Attempt, report: Progress) -> None: ...
