"""Monitoring's place in the server and the application."""

import multiprocessing
import os
import shutil
import tempfile
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from app.monitoring.logs import capture_stray_output, configure_logs, log_config
from app.settings import Settings

if TYPE_CHECKING:
    from fastapi import FastAPI

__all__ = ["add_monitoring", "configure_logs", "monitoring"]

# How the first process tells those that it starts where to keep their counts.
_FOLDER_VARIABLE = "_NAMU_COUNTERS"


@contextmanager
def monitoring(settings: Settings) -> Iterator[dict[str, Any]]:
    """Spans the life of all a server's processes, and gives uvicorn's options for logging."""
    folder = Path(tempfile.gettempdir(), f"namu-counters-{uuid.uuid4().hex}")
    os.environ[_FOLDER_VARIABLE] = str(folder)
    try:
        yield {"log_config": log_config(settings.log_level), "access_log": False}
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def add_monitoring(app: "FastAPI") -> None:
    """Call last, so that refused requests are counted too."""
    # The server starts its workers before it spends a second on importing FastAPI.
    from fastapi import APIRouter

    from app.monitoring import routes
    from app.monitoring.metrics import Metrics
    from app.monitoring.middleware import Monitor
    from app.protocols.errors import ProtocolErrors

    capture_stray_output()
    resources = app.state.resources
    app.state.metrics = Metrics(resources.database, _shared_folder())
    app.include_router(routes.router)
    app.include_router(APIRouter(lifespan=_counting_rows))
    # `add_middleware` would put these inside the layer that answers a failure with a 500.
    stack = ProtocolErrors(app.build_middleware_stack())
    app.middleware_stack = Monitor(stack, app.state.metrics, resources.settings.log_level)


@asynccontextmanager
async def _counting_rows(app: "FastAPI") -> AsyncIterator[None]:
    from app.predictions.observe import observers

    observers.append(app.state.metrics.count_rows)
    yield
    observers.remove(app.state.metrics.count_rows)


def _shared_folder() -> Path | None:
    """None for a server of one process, which so leaves nothing behind however it ends."""
    if multiprocessing.parent_process() is None:
        return None
    folder = Path(os.environ[_FOLDER_VARIABLE])
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder
