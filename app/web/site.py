"""The pages' place in the application."""

from fastapi import FastAPI
from fastapi.responses import RedirectResponse


def add_pages(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def home() -> RedirectResponse:
        return RedirectResponse("docs")
