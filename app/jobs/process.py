"""The server's handle on a worker process, which can be killed whatever it is doing."""

import multiprocessing
import os
import pkgutil
import signal
import threading
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

import psutil

from app.monitoring.logs import configure_logs
from app.settings import Settings

# What a worker says when it has warmed up and after each job. Any other message is a progress fraction.
IDLE = "idle"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class WorkerDiedError(Exception):
    """The process is gone. The message says how it went."""

    def __init__(self, exit_code: int | None) -> None:
        by_signal = exit_code is not None and exit_code < 0
        super().__init__(f"signal {abs(exit_code or 0)}" if by_signal else f"exit code {exit_code}")
        self.was_killed = exit_code == -9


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

    def resident_mb(self) -> float:
        try:
            return float(psutil.Process(self._process.pid).memory_info().rss / 2**20)
        except psutil.NoSuchProcess as error:
            raise self._death() from error

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _death(self) -> WorkerDiedError:
        self.close()
        return WorkerDiedError(self._process.exitcode)


def exit_with_parent() -> None:
    """Has a process that another one spawned end with it, however that one ends."""

    def watch(parent: BaseProcess) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, args=(multiprocessing.parent_process(),), daemon=True).start()


def _boot(entry: str, pipe: Connection, settings: Settings) -> None:
    for number in STOP_SIGNALS:  # Ctrl-C and service managers signal the whole group; the server decides
        signal.signal(number, signal.SIG_IGN)
    exit_with_parent()
    configure_logs(settings)
    pkgutil.resolve_name(entry)(pipe, settings)
