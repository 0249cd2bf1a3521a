"""The ASGI application: the features' routes, put together."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from app import __version__
from app.access import sign_in
from app.access.documentation import document_key
from app.access.guard import Guard
from app.access.keyring import Keyring
from app.datasets import routes as datasets
from app.exchange import routes as exchange
from app.explanations import routes as explanations
from app.http import health
from app.http.dependencies import Resources
from app.http.problems import answer_errors_as_problems
from app.http.security import DOCS_ASSETS
from app.jobs.runner import Runner
from app.models import routes as models
from app.monitoring import routes as monitoring
from app.monitoring.folder import shared_folder
from app.monitoring.metrics import Metrics
from app.monitoring.middleware import Monitor
from app.predictions import routes as predictions
from app.predictions.cache import ModelCache
from app.predictions.fast_path import FastPredict
from app.predictions.observe import observers
from app.protocols import routes as protocols
from app.searches import routes as searches
from app.settings import Settings
from app.storage.database import Database
from app.storage.sweep import GRACE_SECONDS, sweep
from app.web.site import add_pages

logger = logging.getLogger(__name__)

# How soon another process's new key, alias move or deletion is noticed.
REFRESH_SECONDS = 0.5
DESCRIPTION = """
Upload a table, train a model on it, and ask for predictions. The examples build on one another: upload the
`iris` dataset, train the `iris` model, and try the rest, leaving the deletions for last.
"""


def create_service(settings: Settings, database: Database, runner: Runner) -> ASGIApp:
    """The routes, behind the layers that every request passes. FastAPI's own would slow each prediction."""
    app = create_app(settings, database, runner)
    resources: Resources = app.state.resources
    guarded = Guard(FastPredict(app, resources.cache), settings, resources.keyring)
    return Monitor(guarded, resources.metrics, settings.log_level)


def create_app(settings: Settings, database: Database, runner: Runner) -> FastAPI:
    """The routes alone, with no guard. It stops the runner and closes the database when it shuts down."""
    app = FastAPIOffline(
        title="Namu",
        version=__version__,
        description=DESCRIPTION,
        lifespan=_lifespan,
        redoc_url=None,
        static_url=DOCS_ASSETS,
        swagger_ui_parameters={"validatorUrl": None},  # by default it calls a validator on another host
        generate_unique_id_function=lambda route: route.name,
        # Otherwise FastAPI looks for an OpenTelemetry provider at every request.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    cache = ModelCache(database, budget_bytes=settings.model_cache_mb * 2**20)
    keyring, metrics = Keyring(settings, database), Metrics(database, shared_folder())
    app.state.resources = Resources(settings, database, runner, cache, keyring, metrics)
    document_key(app, keyring)
    answer_errors_as_problems(app)

    # A fixed path, such as /v1/models/import, comes before the patterns that would match it.
    for feature in (datasets, exchange, models, predictions, protocols, explanations, searches):
        app.include_router(feature.router)
    for part in (health, monitoring, sign_in):
        app.include_router(part.router)
    add_pages(app)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    resources: Resources = app.state.resources
    observers.append(resources.metrics.count_rows)
    chores = [
        asyncio.create_task(_repeat(resources.keyring.refresh, REFRESH_SECONDS)),
        asyncio.create_task(_repeat(resources.cache.refresh, REFRESH_SECONDS)),
        asyncio.create_task(_repeat(partial(sweep, resources.database), GRACE_SECONDS)),
    ]
    yield
    for chore in chores:
        chore.cancel()
    observers.remove(resources.metrics.count_rows)
    await asyncio.to_thread(resources.runner.stop)
    resources.database.close()


async def _repeat(chore: Callable[[], None], seconds: float) -> None:
    while True:
        try:
            await asyncio.to_thread(chore)
        except Exception:  # what was last read holds, and the database may be back by the next turn
            logger.exception("A background chore failed")
        await asyncio.sleep(seconds)
