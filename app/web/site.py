"""The pages' place in the application."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from app.web import datasets, explanations, home, models, predicting, searches, training


def add_pages(app: FastAPI) -> None:
    for pages in (home, datasets, training, models, explanations, predicting, searches):
        app.include_router(pages.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
