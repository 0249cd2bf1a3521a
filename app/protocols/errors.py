"""Errors in each protocol's own shape, since its clients can read no other."""

import re
from collections.abc import Callable

import orjson
from pydantic import BaseModel
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.http.problems import MEDIA_TYPE
from app.protocols.schemas import InferenceFailure, InvocationFailure

_PROTOCOL_PATHS = re.compile(r"(?P<inference>/v2(?:/|\Z))|/v1/models/[^/]+/invocations\Z")
_MLFLOW_CODES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    409: "RESOURCE_CONFLICT",
    413: "RESOURCE_EXHAUSTED",
    422: "INVALID_PARAMETER_VALUE",
    429: "REQUEST_LIMIT_EXCEEDED",
    500: "INTERNAL_ERROR",
    503: "TEMPORARILY_UNAVAILABLE",
}

Reshape = Callable[[int, str], BaseModel]


class ProtocolErrors:
    """Rewrites problem details on their way out, so that the guards' and the router's are covered too."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if match := _PROTOCOL_PATHS.match(scope.get("path", "")):
            send = _reshaping(send, _for_inference if match["inference"] else _for_mlflow)
        await self._app(scope, receive, send)


def _for_inference(_status: int, detail: str) -> BaseModel:
    return InferenceFailure(error=detail)


def _for_mlflow(status: int, detail: str) -> BaseModel:
    return InvocationFailure(error_code=_MLFLOW_CODES.get(status, "BAD_REQUEST"), message=detail)


def _reshaping(send: Send, reshape: Reshape) -> Send:
    held: Message | None = None  # the start of a problem, whose body follows in one piece

    async def send_reshaped(message: Message) -> None:
        nonlocal held
        if message.get("status", 0) >= 400 and (b"content-type", MEDIA_TYPE.encode()) in message["headers"]:
            held = message
            return
        if held:
            body = reshape(held["status"], orjson.loads(message["body"])["detail"]).model_dump_json().encode()
            headers = {"content-type": "application/json", "content-length": str(len(body))}
            MutableHeaders(scope=held).update(headers)
            await send(held)
            message = {**message, "body": body}
        await send(message)

    return send_reshaped
