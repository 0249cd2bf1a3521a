"""The ASGI application: the features' routes, put together."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from app import __version__
from app.access.setup import add_guards
from app.datasets import routes as datasets
from app.exchange import routes as exchange
from app.explanations import routes as explanations
from app.http import health
from app.http.dependencies import Resources
from app.http.problems import answer_errors_as_problems
from app.http.security import DOCS_ASSETS
from app.jobs.runner import Runner
from app.models import routes as models
from app.monitoring.setup import add_monitoring
from app.predictions import routes as predictions
from app.predictions.cache import REFRESH_SECONDS, ModelCache
from app.predictions.fast_path import FastPredict
from app.protocols import routes as protocols
from app.searches import routes as searches
from app.settings import Settings
from app.storage.database import Database
from app.storage.sweep import GRACE_SECONDS, sweep
from app.web.site import add_pages

logger = logging.getLogger(__name__)

DESCRIPTION = """
Upload a table, train a model on it, and ask for predictions. The examples build on one another: upload the
`iris` dataset, train the `iris` model, and try the rest, leaving the deletions for last.
"""


def create_app(settings: Settings, database: Database, runner: Runner) -> FastAPI:
    """The application stops the runner and closes the database when it shuts down."""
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
    app.state.resources = Resources(settings, database, runner, cache)
    answer_errors_as_problems(app)

    # A fixed path, such as /v1/models/import, comes before the patterns that would match it.
    for feature in (datasets, exchange, models, predictions, protocols, explanations, searches):
        app.include_router(feature.router)
    app.include_router(health.router)
    add_pages(app)
    app.add_middleware(FastPredict, cache=cache)
    add_guards(app)
    add_monitoring(app)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    resources: Resources = app.state.resources
    chores = [
        asyncio.create_task(_repeat(resources.cache.refresh, REFRESH_SECONDS)),
        asyncio.create_task(_repeat(partial(sweep, resources.database), GRACE_SECONDS)),
    ]
    yield
    for chore in chores:
        chore.cancel()
    await asyncio.to_thread(resources.runner.stop)
    resources.database.close()


async def _repeat(chore: Callable[[], None], seconds: float) -> None:
    while True:
        try:
            await asyncio.to_thread(chore)
        except Exception:  # the database may be back by the next turn
            logger.exception("A background chore failed")
        await asyncio.sleep(seconds)
