"""The jobs table is the record of all work.

A job is claimed by a conditional update, kept by a lease, and finished only by the attempt that holds it.
"""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Row, and_, delete, func, or_, select, update
from sqlalchemy.orm import Session

from app.errors import ConflictError, NotFoundError, ServiceError, UnavailableError
from app.jobs.failures import Failure
from app.settings import process_settings
from app.storage.clock import Now
from app.storage.database import Database
from app.storage.tables import JobRow, new_id
from engine.errors import InputError

Status = Literal["queued", "running", "ready", "failed", "cancelled"]
UNFINISHED = ("queued", "running")


@dataclass(frozen=True)
class Attempt:
    """One worker's hold on a job."""

    id: str
    job_id: str
    number: int
    task: str
    payload: dict[str, Any]


class AttemptOverError(Exception):
    """The job was cancelled or passed to another attempt, so this one must publish nothing."""


def enqueue(session: Session, task: str, payload: dict[str, Any]) -> JobRow:
    limit = process_settings().max_queued_jobs
    if session.execute(select(func.count()).where(JobRow.status == "queued")).scalar_one() >= limit:
        raise UnavailableError(
            "queue_full",
            f"The queue of jobs is at its limit of {limit:,} (NAMU_MAX_QUEUED_JOBS). "
            "Try again when some have run, or cancel some.",
        )
    job = JobRow(task=task, payload=payload)
    session.add(job)
    session.flush()
    return job


def find_job(database: Database, job_id: str) -> JobRow:
    with database.reading() as session:
        return session.get_one(JobRow, job_id)


def cancel(session: Session, job_id: str) -> None:
    """A job that has already finished stays as it is."""
    _change(session, and_(JobRow.id == job_id, JobRow.status.in_(UNFINISHED)), status="cancelled")


def forget(database: Database, job_id: str) -> None:
    with database.writing() as session:
        session.execute(delete(JobRow).filter_by(id=job_id))


def claim(database: Database, lease_seconds: float) -> Attempt | None:
    """Takes the oldest job that is queued or whose holder has gone silent."""
    claimable = or_(JobRow.status == "queued", and_(JobRow.status == "running", JobRow.leased_until < Now()))
    while True:
        with database.reading() as session:  # an idle worker takes no write lock
            job_id = session.scalar(select(JobRow.id).where(claimable).order_by(JobRow.created_at).limit(1))
        if job_id is None:
            return None
        attempt_id = new_id()
        with database.writing() as session:
            job = _change(
                session,
                and_(JobRow.id == job_id, claimable),
                status="running",
                progress=0.0,
                attempt_id=attempt_id,
                n_attempts=JobRow.n_attempts + 1,
                leased_until=Now() + lease_seconds,
            )
        if job:
            return Attempt(attempt_id, job.id, job.n_attempts, job.task, job.payload)


def renew(session: Session, attempt: Attempt, lease_seconds: float, progress: float) -> bool:
    """Extends the lease and records progress. False means that the attempt's work is no longer wanted."""
    if _change(session, _held_by(attempt), leased_until=Now() + lease_seconds, progress=progress):
        return True
    job = session.get(JobRow, attempt.job_id)  # the worker may have finished it a moment ago
    return job is not None and job.attempt_id == attempt.id and job.status != "cancelled"


def release(session: Session, attempt: Attempt, *, counted: bool) -> None:
    """Puts the job back in the queue. An attempt cut short by a shutdown is not counted against it."""
    n_attempts = attempt.number if counted else attempt.number - 1
    _change(session, _held_by(attempt), status="queued", progress=0.0, n_attempts=n_attempts)


def finish(session: Session, attempt: Attempt, result: dict[str, Any] | None = None) -> None:
    """Call in the transaction that publishes the job's work, so that both happen or neither."""
    if not _change(session, _held_by(attempt), status="ready", progress=1.0, result=result):
        raise AttemptOverError


def fail(session: Session, attempt: Attempt, error: Failure) -> None:
    record = {"code": error.code, "message": error.message, "kind": type(error).__name__}
    _change(session, _held_by(attempt), status="failed", error=record)


def failure_of(job: JobRow) -> Failure:
    """What stopped a job, for the request that waited on it."""
    if job.error is None:
        return ConflictError("cancelled", "The work was cancelled before it finished.")
    kinds: dict[str, type[Failure]] = {
        kind.__name__: kind for kind in (InputError, NotFoundError, ConflictError, UnavailableError)
    }
    return kinds.get(job.error["kind"], ServiceError)(job.error["code"], job.error["message"])


def state_of(job: JobRow | Row[Any]) -> dict[str, Any]:
    return {"status": job.status, "progress": job.progress, "error": job.error}


def _held_by(attempt: Attempt) -> ColumnElement[bool]:
    return and_(JobRow.id == attempt.job_id, JobRow.attempt_id == attempt.id, JobRow.status == "running")


def _change(session: Session, condition: ColumnElement[bool], **values: Any) -> JobRow | None:
    return session.scalar(update(JobRow).where(condition).values(values).returning(JobRow))
