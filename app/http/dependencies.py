"""Parameters that many routes take."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request

from app.access.keyring import Keyring
from app.jobs.runner import Runner
from app.monitoring.metrics import Metrics
from app.predictions.cache import ModelCache
from app.schemas import Key
from app.settings import Settings
from app.storage.database import Database


@dataclass(frozen=True)
class Resources:
    """What a server process holds for as long as it runs."""

    settings: Settings
    database: Database
    runner: Runner
    cache: ModelCache
    keyring: Keyring
    metrics: Metrics


async def _resources(request: Request) -> Resources:  # async, or FastAPI would call it on a thread
    resources: Resources = request.app.state.resources
    return resources


def example(value: Any) -> dict[str, Any]:
    return {"example": {"value": value}}


Service = Annotated[Resources, Depends(_resources)]
Offset = Annotated[int, Query(ge=0, lt=2**31, description="How many items to pass over.")]
Limit = Annotated[int, Query(ge=0, le=100_000, description="The most items to return.")]
Wait = Annotated[float, Query(ge=0, le=3600, description="The most seconds to wait for the work to finish.")]
ModelRef = Annotated[
    Key,
    Path(
        description="An id, `name:version`, `name@alias`, or a bare name for `name@production`.",
        openapi_examples=example("iris:1"),
    ),
]
IdOrName = Annotated[
    Key, Path(description="An id, or a name for the newest of that name.", openapi_examples=example("iris"))
]
DEFAULT_LIMIT = 100
DEFAULT_WAIT = 30.0
