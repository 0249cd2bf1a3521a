"""Starting the service, in the order that has it ready soonest, and stopping it with nothing cut off."""

import logging
import multiprocessing
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from types import FrameType

import uvicorn
from starlette.types import ASGIApp

from app.access.keys import prepare_access
from app.errors import ServiceError
from app.jobs.process import STOP_SIGNALS, WorkerDiedError, WorkerProcess, exit_with_parent
from app.jobs.runner import Runner
from app.monitoring.folder import sharing_counts
from app.monitoring.logs import capture_stray_output, configure_logs, log_config
from app.settings import Settings
from app.storage.database import Database
from app.storage.migrate import migrate
from engine.compiled import is_compiled

logger = logging.getLogger(__name__)

WORKER_ENTRY = "app.worker:main"
SHUTDOWN_SECONDS = 8  # within the ten that Docker allows
LAST_WAIT_SECONDS = 3  # for a job that a request is waiting on; after that, the request gets its 202
# A process that answers no requests is told of no new job, but can afford to look often.
EAGER_POLL_SECONDS = 0.05
# uvicorn kills a process that is silent for longer, and parsing a large body can hold the GIL for seconds.
# It also waits this long for one that dies just as it is asked, and meanwhile heeds no signal.
SILENCE_SECONDS = 20


def serve(settings: Settings, database: Database, host: str, port: int, workers: int) -> None:
    _check_address(host, port)
    _prepare(settings, database)
    prepare_access(settings, database, host)
    with ExitStack() as stack:
        if workers > 1:
            stack.enter_context(sharing_counts())
            # However many processes answer HTTP, there is one set of job workers: each job uses every core.
            stack.enter_context(_running_jobs(settings, database))
        uvicorn.run(
            f"{__name__}:{start_process.__name__}",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            timeout_worker_healthcheck=SILENCE_SECONDS,
            server_header=False,
            log_config=log_config(settings.log_level),
            access_log=False,
        )


def work(settings: Settings, database: Database) -> None:
    """Runs jobs, and nothing else, until it is told to stop."""
    if not settings.job_workers:
        raise ServiceError("invalid_setting", "NAMU_JOB_WORKERS is 0, so this worker would run no job.")
    _prepare(settings, database)
    with suppress(KeyboardInterrupt), _running_jobs(settings, database):
        logger.info("Waiting for jobs, to run up to %d at once.", settings.job_workers)
        while True:
            time.sleep(3600)


def start_process() -> ASGIApp:
    """Runs once in each process that answers HTTP."""
    settings = Settings()
    if multiprocessing.parent_process():
        exit_with_parent()
        capture_stray_output()
        settings = settings.model_copy(update={"job_workers": 0})
    database = Database(settings.database_url)
    runner = Runner(database, settings, WORKER_ENTRY)
    runner.start()
    _end_waits_at_shutdown(runner)

    from app.application import create_service  # a second of imports, during which the worker warms up

    return create_service(settings, database, runner)


def _check_address(host: str, port: int) -> None:
    """uvicorn would find out only after the kernels are compiled, and say so among lines of JSON."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((host, port))
        except (OSError, TypeError) as error:  # the latter for a name that cannot be encoded
            reason = getattr(error, "strerror", error)
            message = f"{host}, port {port}: {reason}. Choose another with --host or --port."
            raise ServiceError("cannot_listen", message) from error


def _prepare(settings: Settings, database: Database) -> None:
    # As Ctrl-C does, it then unwinds the stack: uvicorn too passes the signal on once it has drained.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    configure_logs(settings)
    print(f"Database: {database.location}", flush=True)
    migrate(database)
    database.close()  # idle connections are scarce on PostgreSQL
    if not is_compiled():
        _compile_kernels(settings)


def _compile_kernels(settings: Settings) -> None:
    print("Compiling the numerical kernels for this machine. Only the first start has this wait.", flush=True)
    with closing(WorkerProcess(WORKER_ENTRY, settings)) as worker:
        try:
            worker.receive(timeout=None)
        except WorkerDiedError as death:
            raise ServiceError("warm_up_failed", f"The kernels did not compile ({death}).") from death


@contextmanager
def _running_jobs(settings: Settings, database: Database) -> Iterator[None]:
    runner = Runner(database, settings, WORKER_ENTRY, EAGER_POLL_SECONDS)
    runner.start()
    try:
        runner.warmed_up.wait()
        yield
    finally:
        runner.stop()


def _end_waits_at_shutdown(runner: Runner) -> None:
    """uvicorn tells the application of a shutdown only after the last request, so this listens in."""
    handlers = {int(number): signal.getsignal(number) for number in STOP_SIGNALS}

    def on_signal(number: int, frame: FrameType | None) -> None:
        runner.end_waits_in(LAST_WAIT_SECONDS)
        if callable(handler := handlers[number]):
            handler(number, frame)

    for number in handlers:
        signal.signal(number, on_signal)
