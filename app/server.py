"""Starting the service, in the order that has it ready soonest."""

from contextlib import closing

import uvicorn
from pydantic import ValidationError
from sqlalchemy.exc import SQLAlchemyError
from starlette.types import ASGIApp

from app.access.keys import prepare_access
from app.errors import ServiceError
from app.jobs.process import WorkerDiedError, WorkerProcess
from app.jobs.runner import Runner
from app.monitoring.setup import monitoring
from app.settings import Settings
from app.storage.database import Database
from app.storage.migrate import migrate
from engine.compiled import is_compiled

WORKER_ENTRY = "app.worker:main"
SHUTDOWN_SECONDS = 8  # within the ten that Docker allows


def serve(host: str, port: int, workers: int) -> None:
    settings = _read_settings()
    _prepare_database(settings)
    with closing(Database(settings.database_url)) as database:
        prepare_access(settings, database, host)
    if not is_compiled():
        _compile_kernels(settings)
    with monitoring(settings) as log_options:
        uvicorn.run(
            f"{__name__}:{start_process.__name__}",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            **log_options,
        )


def start_process() -> ASGIApp:
    """Runs once in each process that answers HTTP."""
    settings = Settings()
    database = Database(settings.database_url)
    runner = Runner(database, settings, WORKER_ENTRY)
    runner.start()

    from app.application import create_app  # a second of imports, during which the worker warms up

    return create_app(settings, database, runner)


def _read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (f"NAMU_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors())
        raise ServiceError("invalid_setting", " ".join(faults)) from error


def _prepare_database(settings: Settings) -> None:
    try:
        with closing(Database(settings.database_url)) as database:
            print(f"Database: {database.url.database if database.is_sqlite else database.url}", flush=True)
            migrate(database)
    except (SQLAlchemyError, ImportError) as error:  # ImportError: the database's driver is not installed
        raise ServiceError("bad_database", f"NAMU_DATABASE_URL cannot be opened: {error}") from error


def _compile_kernels(settings: Settings) -> None:
    print("Compiling the numerical kernels for this machine. Only the first start has this wait.", flush=True)
    with closing(WorkerProcess(WORKER_ENTRY, settings)) as worker:
        try:
            worker.receive(timeout=None)
        except WorkerDiedError as death:
            raise ServiceError("warm_up_failed", f"The kernels did not compile ({death}).") from death
