"""Namu over HTTP. Importing it loads httpx, and no library for tables or for the service."""

from app.client.client import Client
from app.client.errors import (
    AccessError,
    ConflictError,
    InvalidInputError,
    JobError,
    NamuError,
    NamuWarning,
    NotFoundError,
    TimedOutError,
    UnreachableError,
)
from app.client.results import Dataset, Model, Search

__all__ = [
    "AccessError",
    "Client",
    "ConflictError",
    "Dataset",
    "InvalidInputError",
    "JobError",
    "Model",
    "NamuError",
    "NamuWarning",
    "NotFoundError",
    "Search",
    "TimedOutError",
    "UnreachableError",
]
