"""The checks' place in the application."""

from typing import Any

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer

from app.http.security import RequireKey
from app.settings import Settings


def documented_security(settings: Settings) -> list[Any]:
    """Dependencies for the API's routers, which give /docs its Authorize button."""
    return [Depends(HTTPBearer(auto_error=False))] if settings.api_key else []


def add_guards(app: FastAPI) -> None:
    """Call after adding any middleware that answers requests, so that the guards stand before it."""
    if key := app.state.resources.settings.api_key:
        app.add_middleware(RequireKey, key=key.get_secret_value())
