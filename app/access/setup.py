"""The checks' place in the application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from copy import deepcopy
from functools import partial
from typing import Any

from fastapi import APIRouter, FastAPI
from sqlalchemy.exc import SQLAlchemyError

from app.access.guard import Guard
from app.access.keyring import Keyring
from app.access.paths import PROBES
from app.access.sign_in import sign_in_routes

REFRESH_SECONDS = 0.5


def add_guards(app: FastAPI) -> None:
    """Call after adding any middleware that answers requests, so that the guards stand before it."""
    resources = app.state.resources
    keyring = Keyring(resources.settings, resources.database)
    app.include_router(sign_in_routes(keyring))
    app.include_router(APIRouter(lifespan=partial(_kept_fresh, keyring)))
    app.add_middleware(Guard, settings=resources.settings, keyring=keyring)
    plain_schema = app.openapi
    app.openapi = lambda: _with_key(plain_schema()) if keyring.digests else plain_schema()  # type: ignore[method-assign]


def _with_key(schema: dict[str, Any]) -> dict[str, Any]:
    """Gives /docs its Authorize button."""
    schema = deepcopy(schema)
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path in schema["paths"].keys() - PROBES:
        for operation in schema["paths"][path].values():
            operation["security"] = [{"key": []}]
    return schema


@asynccontextmanager
async def _kept_fresh(keyring: Keyring, _: FastAPI) -> AsyncIterator[None]:
    async def refresh() -> None:
        while True:
            await asyncio.sleep(REFRESH_SECONDS)
            with suppress(SQLAlchemyError):  # the keys last seen hold until the database is back
                await asyncio.to_thread(keyring.refresh)

    refreshing = asyncio.create_task(refresh())
    yield
    refreshing.cancel()
