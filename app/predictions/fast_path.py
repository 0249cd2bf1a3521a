"""Predict for JSON in and JSON out, as plain ASGI: FastAPI's router costs more than a prediction does.

It takes only requests whose model is loaded and whose options are valid. The rest go on to the route.
It stands behind the guard.
"""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from urllib.parse import parse_qsl

from pydantic import ValidationError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.http.problems import FORESEEN, reply_to_failure
from app.predictions import service as predictions
from app.predictions.binding import JSON_STARTS
from app.predictions.cache import ModelCache, ServedModel
from app.predictions.gathering import Gathering
from app.predictions.negotiation import preferred_format
from app.predictions.replies import dumps
from app.predictions.schemas import PredictOptions
from app.tables import Upload
from engine.threads import thread_count

ROUTE = "/v1/models/{ref}/predict"
_PATH = re.compile(ROUTE.replace("{ref}", "([^/]+)"))
_LONGEST_BODY = 1 << 23  # divided among a row's outputs, since the reply is held whole too
_BYTES_ON_LOOP = 1 << 15  # a longer request goes to a thread, so that it holds up no other
_JSON_TYPE = (b"content-type", b"application/json")


class FastPredict:
    def __init__(self, app: ASGIApp, cache: ModelCache) -> None:
        self._app = app
        self._cache = cache
        self._gathering = Gathering()
        # Batches wait their turn: more at once would only push each other's trees out of the CPU's cache.
        self._pool = ThreadPoolExecutor(thread_count(None) + 1, "predict")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (
            scope.get("method") == "POST"
            and (asked := _asked(scope["path"], scope["query_string"]))
            and (served := self._cache.peek(asked[0]))
            and _is_short_and_wants_json(headers := scope["headers_by_name"], served.n_outputs)
        ):
            return await self._app(scope, receive, send)

        message = await receive()
        if message.get("more_body"):
            message = await _whole(message, receive)
        body = message.get("body", b"")
        if not body.startswith(JSON_STARTS):  # a short file may unpack to many rows
            return await self._app(scope, _replaying(message, receive), send)

        scope["route_template"], options = ROUTE, asked[1]
        try:
            reply = None
            if len(body) <= _BYTES_ON_LOOP and (lined_up := served.plain.json(body)):
                cells, notices = lined_up
                if len(cells) <= served.cells_on_loop:
                    reply = await self._gathering.reply(served, options, cells, notices)
            if reply is None:
                reply = await self._on_thread(served, options, body, headers.get(b"content-type", b""))
        except Exception as error:
            await reply_to_failure(scope, error)(scope, receive, send)
            if isinstance(error, FORESEEN):
                return None
            raise
        reply_headers = [_JSON_TYPE, (b"content-length", b"%d" % len(reply))]
        await send({"type": "http.response.start", "status": 200, "headers": reply_headers})
        return await send({"type": "http.response.body", "body": reply})

    def _on_thread(
        self, served: ServedModel, options: PredictOptions, body: bytes, content_type: bytes
    ) -> asyncio.Future[bytes]:
        upload = Upload(body, content_type.decode("latin-1"))
        return asyncio.get_running_loop().run_in_executor(
            self._pool, lambda: dumps(predictions.predict(served, upload, options))
        )


@lru_cache(256)
def _asked(path: str, query: bytes) -> tuple[str, PredictOptions] | None:
    """The model's reference, and the options."""
    if not (match := _PATH.fullmatch(path)):
        return None
    given = dict(parse_qsl(query.decode("latin-1"), keep_blank_values=True))
    try:
        options = PredictOptions.model_validate(given)
    except ValidationError:
        return None
    return (match[1], options) if given.keys() <= {"threshold", "interval"} else None


def _is_short_and_wants_json(headers: dict[bytes, bytes], n_outputs: int) -> bool:
    return (
        0 < int(headers.get(b"content-length", 0)) * n_outputs <= _LONGEST_BODY
        and b"content-encoding" not in headers
        and (b"accept" not in headers or preferred_format(headers[b"accept"].decode("latin-1")) == "json")
    )


async def _whole(message: Message, receive: Receive) -> Message:
    """The body as one message, or the message that tells that the caller has gone."""
    pieces = [message["body"]]
    while message.get("more_body"):
        message = await receive()
        pieces.append(message.get("body", b""))
    return {**message, "body": b"".join(pieces)} if message["type"] == "http.request" else message


def _replaying(message: Message, receive: Receive) -> Receive:
    waiting = [message]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
