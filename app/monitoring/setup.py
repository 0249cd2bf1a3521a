"""Monitoring's place in the server and the application."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import uvicorn
from fastapi import FastAPI

from app.settings import Settings


@contextmanager
def monitoring(settings: Settings) -> Iterator[dict[str, Any]]:
    """Spans the life of all a server's processes, and gives uvicorn's options for logging."""
    log_config = deepcopy(uvicorn.config.LOGGING_CONFIG)
    log_config["loggers"]["app"] = {"handlers": ["default"], "level": logging.INFO}
    yield {"log_config": log_config}


def configure_logs(settings: Settings) -> None:
    """For a process that uvicorn did not start."""
    logging.basicConfig(level=settings.log_level.upper())


def add_monitoring(app: FastAPI) -> None:
    """Call last, so that refused requests are counted too."""
