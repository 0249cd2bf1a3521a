"""A process that draws, started by the first request for a picture.

Graphviz and Matplotlib hold the GIL, so in the server they would stall every prediction; and in a job
worker, a picture would wait for a training to end.
"""

import asyncio
import logging
import pkgutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Literal

from app.errors import ServiceError, UnavailableError
from app.jobs.process import WorkerDiedError, WorkerProcess
from app.settings import Settings, process_settings

logger = logging.getLogger(__name__)

PictureFormat = Literal["svg", "png"]
MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png"}
_MOST_SECONDS = 60


class Studio:
    def __init__(self) -> None:
        # A thread of its own, so that a queue of pictures takes none of those that predictions run on.
        self._turns = ThreadPoolExecutor(1, thread_name_prefix="namu-pictures")
        self._process: WorkerProcess | None = None

    async def draw(self, painter: str, format: PictureFormat, *arguments: Any) -> bytes:
        """Calls `painter`, named "module:function", with the format and the arguments."""
        picture = asyncio.wrap_future(self._turns.submit(self._order, (painter, format, *arguments)))
        try:
            return await asyncio.wait_for(picture, _MOST_SECONDS)
        except TimeoutError:
            raise _timed_out() from None

    def _order(self, order: tuple[Any, ...]) -> bytes:
        try:
            picture = self._ask(order)
        except WorkerDiedError:  # perhaps long ago, while idle
            try:
                picture = self._ask(order)
            except WorkerDiedError as death:
                picture = str(death)
        if not isinstance(picture, bytes):
            raise ServiceError("drawing_failed", f"The picture could not be drawn ({picture}).")
        return picture

    def _ask(self, order: tuple[Any, ...]) -> object:
        process, self._process = (
            self._process or WorkerProcess(f"{__name__}:{serve.__name__}", process_settings()),
            None,
        )
        try:
            process.send(order)
            if (reply := process.receive(_MOST_SECONDS)) is None:
                raise _timed_out()
        except BaseException:
            process.close()
            raise
        self._process = process
        return reply


def _timed_out() -> UnavailableError:
    return UnavailableError("timed_out", f"The picture was not drawn within {_MOST_SECONDS} s. Ask again.")


def serve(pipe: Connection, _: Settings) -> None:
    """The drawing process's main function."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # unlike a job worker, it has nothing to hand back
    with suppress(EOFError, ConnectionError):  # the server has gone
        while True:
            painter, *arguments = pipe.recv()
            try:
                reply = pkgutil.resolve_name(painter)(*arguments)
            except Exception:
                logger.exception("Could not draw with %s", painter)
                reply = "the server's log has the cause"
            pipe.send(reply)


draw = Studio().draw
