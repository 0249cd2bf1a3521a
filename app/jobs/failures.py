"""The ways in which a job can fail that are no fault of its task, as its caller is told them."""

from app.errors import ServiceError
from app.settings import Settings
from engine.errors import InputError

Failure = InputError | ServiceError

_ASK_FOR_LESS = "Use fewer rows or a smaller model"


def over_time_limit(settings: Settings) -> Failure:
    return InputError(
        "out_of_time",
        f"The job ran out of time: the limit is {settings.job_timeout_seconds:g} s. "
        f"{_ASK_FOR_LESS}, or raise NAMU_JOB_TIMEOUT_SECONDS.",
    )


def over_memory_limit(settings: Settings) -> Failure:
    return InputError(
        "out_of_memory",
        f"The job ran out of memory: the limit is {settings.job_memory_mb:,} MB. "
        f"{_ASK_FOR_LESS}, or raise NAMU_JOB_MEMORY_MB.",
    )


def out_of_memory() -> Failure:
    return InputError(
        "out_of_memory", f"The job ran out of memory: the machine has no more. {_ASK_FOR_LESS}."
    )


def died(cause: str) -> Failure:
    return ServiceError(
        "worker_died",
        f"Every attempt at this job was cut short (last: {cause}). The server's log may say why.",
    )
