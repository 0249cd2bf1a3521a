"""The server's handle on a worker process, which can be killed whatever it is doing."""

import multiprocessing
import os
import pkgutil
import signal
import threading
from multiprocessing.connection import Connection

from app.settings import Settings

# What a worker says when it has warmed up and after each job. Any other message is a progress fraction.
IDLE = "idle"


class WorkerDiedError(Exception):
    """The process is gone. The message says how it went."""


class WorkerProcess:
    def __init__(self, entry: str, settings: Settings) -> None:
        """`entry` names the worker's main function, "module:function", which the server never imports."""
        context = multiprocessing.get_context("spawn")  # a fork would inherit locks held by our threads
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_boot, args=(entry, far_end, settings), daemon=True)
        self._process.start()
        far_end.close()

    def send(self, message: object) -> None:
        try:
            self._pipe.send(message)
        except OSError as error:
            raise self._death() from error

    def receive(self, timeout: float | None) -> str | float | None:
        """The worker's next message, or None if it has said nothing in time."""
        try:
            return self._pipe.recv() if self._pipe.poll(timeout) else None
        except (EOFError, OSError) as error:
            raise self._death() from error

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _death(self) -> WorkerDiedError:
        self._process.join()
        return WorkerDiedError(f"exit code {self._process.exitcode}")


def _boot(entry: str, pipe: Connection, settings: Settings) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the server decides
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    pkgutil.resolve_name(entry)(pipe, settings)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
