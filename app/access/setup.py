"""The checks' place in the application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer
from sqlalchemy.exc import SQLAlchemyError

from app.access.guard import Guard
from app.access.keyring import Keyring
from app.access.keys import current_digests
from app.access.sign_in import sign_in_routes
from app.settings import Settings
from app.storage.database import Database

REFRESH_SECONDS = 0.5


def documented_security(settings: Settings) -> list[Any]:
    """Dependencies for the API's routers, which give /docs its Authorize button."""
    with closing(Database(settings.database_url)) as database:
        return [Depends(HTTPBearer(auto_error=False))] if current_digests(settings, database) else []


def add_guards(app: FastAPI) -> None:
    """Call after adding any middleware that answers requests, so that the guards stand before it."""
    resources = app.state.resources
    keyring = Keyring(resources.settings, resources.database)
    app.include_router(sign_in_routes(keyring))
    app.include_router(APIRouter(lifespan=partial(_kept_fresh, keyring)))
    app.add_middleware(Guard, settings=resources.settings, keyring=keyring)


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
