"""Gives each request an id, counts it, and logs it."""

import logging
import os
import re
from collections.abc import Awaitable, Callable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from http import HTTPMethod
from time import perf_counter
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.access.paths import PROBES
from app.monitoring.counters import OVERFLOW
from app.monitoring.logs import AccessLog, request_id
from app.monitoring.metrics import Metrics

# For a request that matched no route, or was refused before routing.
UNROUTED = "(none)"

_SANE_ID = re.compile(rb"[\w.:=+/@|-]{1,128}")
_METHODS = frozenset(method.value for method in HTTPMethod)
_ROUTINE = PROBES | {"/metrics"}
_LONGEST_PATH = 400


def _random_ids() -> Iterator[bytes]:
    while True:
        yield from os.urandom(4096).hex(" ", 8).encode().split()


class Monitor:
    """Pure ASGI, and sparing of calls: it stands before every prediction."""

    def __init__(self, app: ASGIApp, metrics: Metrics, log_level: str) -> None:
        self._app = app
        self._metrics = metrics
        self._log = AccessLog()
        self._new_ids = _random_ids()
        self._log_level = logging.getLevelNamesMapping()[log_level.upper()]
        self._prepared = lru_cache(256)(self._prepare)  # most requests are just like an earlier one

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            self._log.flush()  # the end of the lifespan is the end of the process
            return

        started = perf_counter()
        for name, given in scope["headers"]:
            if name == b"x-request-id" and _SANE_ID.fullmatch(given):
                identifier = given
                break
        else:
            identifier = next(self._new_ids)
        # Never reset: the task is this request's own, and uvicorn logs a failure after we have returned.
        request_id.set(id_text := identifier.decode())
        status = 500

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", identifier)]
            return send(message)

        try:
            await self._app(scope, receive, send_with_id)
        finally:
            self._record(scope, id_text, status, perf_counter() - started)

    def _record(self, scope: Scope, identifier: str, status: int, seconds: float) -> None:
        route = scope.get("route_template")
        if route is None:
            route = scope["route"].path if "route" in scope and status != 405 else UNROUTED
        path, client = scope["raw_path"][:_LONGEST_PATH], scope.get("client")
        count, entry = self._prepared(scope["method"], path, route, status, client and client[0])
        count(seconds)
        if entry:
            entry["time"] = datetime.now(UTC)
            entry["request_id"] = identifier
            entry["duration_ms"] = int(seconds * 1e6) / 1000
            self._log.write(entry)

    def _prepare(
        self, method: str, path: bytes, route: str, status: int, client: str | None
    ) -> tuple[Callable[[float], None], dict[str, Any] | None]:
        """The counter for such requests, and their log entry with blanks, unless they are not logged."""
        method = method if method in _METHODS else OVERFLOW
        level = logging.DEBUG if route in _ROUTINE else logging.ERROR if status >= 500 else logging.INFO
        entry = {
            "time": None,
            "level": logging.getLevelName(level).lower(),
            "message": "request",
            "pid": os.getpid(),
            "request_id": None,
            "method": method,
            "path": path.decode(),  # still percent-encoded
            "route": route,
            "status": status,
            "duration_ms": None,
            "client": client[:64] if client and client.isascii() else None,  # from a proxy, a header's text
        }
        count = self._metrics.request_counter(method, route, status)
        return count, entry if level >= self._log_level else None
