"""The log: one JSON object a line on standard error, in ASCII, so that no text can pose as a line."""

import asyncio
import json
import logging
import logging.config
import os
import threading
import traceback
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson
from sqlalchemy.exc import OperationalError

from app.settings import Settings

logger = logging.getLogger(__name__)

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

# These speak of the machine. Any other exception may quote the value that it choked on.
_HOLD_NO_DATA = (OSError, MemoryError, ImportError, OperationalError)
# A pipe takes this much in one piece, so lines from several processes do not run into each other.
_ATOMIC_BYTES = 4096
_FLUSH_SECONDS = 0.1
_STDERR = 2


def log_config(level: str) -> dict[str, Any]:
    """For `logging.config.dictConfig`."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": JSONFormatter, "quotes_errors": level == "debug"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
        # Libraries' chatter can hold users' data. uvicorn's is only of starting and stopping, and where.
        "root": {"handlers": ["stderr"], "level": "ERROR" if level == "error" else "WARNING"},
        "loggers": {"app": {"level": level.upper()}, "uvicorn": {"level": "INFO"}},
    }


def configure_logs(settings: Settings) -> None:
    """For a process that uvicorn did not start."""
    logging.config.dictConfig(log_config(settings.log_level))
    capture_stray_output()


def capture_stray_output() -> None:
    """Python itself would print warnings and threads' last errors as plain text."""
    logging.captureWarnings(True)
    threading.excepthook = lambda failure: logger.error("A thread failed", exc_info=failure.exc_value)


class JSONFormatter(logging.Formatter):
    def __init__(self, quotes_errors: bool) -> None:
        super().__init__()
        self._quotes_errors = quotes_errors

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "message": record.getMessage().strip(),
            "pid": record.process,
        }
        if current := request_id.get():
            entry["request_id"] = current
        if record.exc_info and (error := record.exc_info[1]):
            entry["exception"] = self._describe(error, set())
        return json.dumps(entry, separators=(",", ":"))

    def _describe(self, error: BaseException, seen: set[int]) -> str:
        """The traceback, after those of the errors that led to it."""
        seen.add(id(error))
        earlier = [error.__cause__ or error.__context__]
        if isinstance(error, BaseExceptionGroup):
            earlier += error.exceptions
        parts = [self._describe(each, seen) + "\n" for each in earlier if each and id(each) not in seen]
        parts += [*traceback.format_tb(error.__traceback__), type(error).__name__]
        if self._quotes_errors or isinstance(error, _HOLD_NO_DATA):
            parts.append(f": {error}")
        return "".join(parts)


class AccessLog:
    """A line for each request, written some at a time: `logging` would cost as much as a prediction."""

    def __init__(self) -> None:
        self._pending = bytearray()
        self._is_flush_due = False

    def write(self, entry: dict[str, Any]) -> None:
        """Call on the event loop, with text in ASCII."""
        line = orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE)
        if len(self._pending) + len(line) > _ATOMIC_BYTES:
            self.flush()
        self._pending += line
        if not self._is_flush_due:
            self._is_flush_due = True
            asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self._flush_when_due)

    def flush(self) -> None:
        with suppress(OSError):  # a full disk or a closed pipe is no reason to fail a request
            os.write(_STDERR, self._pending)
        self._pending.clear()

    def _flush_when_due(self) -> None:
        self._is_flush_due = False
        self.flush()
