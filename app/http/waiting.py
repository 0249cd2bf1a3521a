"""How a request that started a job answers: 201 when it is done in time, 202 while it goes on."""

from collections.abc import Callable
from typing import Any

from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from app.jobs.runner import Runner
from app.jobs.service import UNFINISHED, failure_of
from engine.errors import InputError


def accepted(reply: type[BaseModel]) -> dict[int | str, dict[str, Any]]:
    return {202: {"model": reply, "description": "Not finished within `wait`; poll the `Location`."}}


async def wait_for_creation(
    runner: Runner, job_id: str, seconds: float, response: Response, discard: Callable[[], None]
) -> None:
    """Sets the status code, or raises what stopped the job. A refused request leaves nothing stored."""
    job = await runner.wait(job_id, seconds)
    if job.status in UNFINISHED:
        response.status_code = 202
    elif job.status != "ready":
        failure = failure_of(job)
        if isinstance(failure, InputError):
            await run_in_threadpool(discard)
        raise failure
