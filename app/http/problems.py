"""Every error as a reply: RFC 9457 problem details, unless its protocol has a shape of its own."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel, Field
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Scope

from app.errors import ConflictError, NotFoundError, ServiceError, UnavailableError
from app.protocols.errors import protocol_failure
from engine.errors import InputError

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
STATUS_OF = {InputError: 422, NotFoundError: 404, ConflictError: 409, UnavailableError: 503}
MAX_FAULTS_SHOWN = 10
# Any other exception is a fault of the service: raise it on, so that it is logged.
FORESEEN = (
    InputError,
    ServiceError,
    RequestValidationError,
    HTTPException,
    ClientDisconnect,
    OperationalError,
    MemoryError,
)


class Refusal(NamedTuple):
    status: int
    code: str
    detail: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="The cause and the remedy.")


# Declaring 4XX also keeps FastAPI from documenting its own shape for a 422, which we never send.
PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    statuses: {"description": description, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for statuses, description in [("4XX", "The request was refused."), ("5XX", "The service failed.")]
}


def error_reply(scope: Scope, refusal: Refusal, headers: Mapping[str, str] | None = None) -> JSONResponse:
    status, code, detail = refusal
    if failure := protocol_failure(scope["path"], status, detail):
        return JSONResponse(failure.model_dump(), status, headers)
    body = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return JSONResponse(body.model_dump(), status, headers, MEDIA_TYPE)


def reply_to_failure(scope: Scope, error: Exception) -> JSONResponse:
    # uvicorn closes the connection once it has logged an error that was raised on.
    headers = None if isinstance(error, FORESEEN) else {"Connection": "close"}
    return error_reply(scope, refusal_of(error), headers)


def refusal_of(error: Exception) -> Refusal:
    """What to tell the caller, in whichever shape its protocol gives to errors."""
    match error:
        case InputError() if error.code.startswith("too_large"):
            return Refusal(413, error.code, error.message)
        case InputError() | ServiceError():
            status = next((status for kind, status in STATUS_OF.items() if isinstance(error, kind)), 500)
            return Refusal(status, error.code, error.message)
        case RequestValidationError():
            faults = error.errors()[:MAX_FAULTS_SHOWN]
            return Refusal(422, "invalid_request", " ".join(map(_describe, faults)))
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return Refusal(error.status_code, code, f"{error.detail.rstrip('.')}. See /docs.")
        case ClientDisconnect():
            return Refusal(400, "incomplete_body", "The connection closed before the whole body arrived.")
        case MemoryError():
            logger.error("A request ran out of memory", exc_info=error)
            detail = "The server has too little memory for this request. Send less, or give it more."
            return Refusal(413, "too_large_for_memory", detail)
        case OperationalError():
            logger.error("The database refused a request: %s", error.orig)
            detail = "The database is full, busy or out of reach. Try again."
            return Refusal(503, "storage_unavailable", detail)
    return Refusal(500, "internal_error", "The request failed; the server's log has the cause.")


def answer_errors_as_problems(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> JSONResponse:
        return reply_to_failure(request.scope, error)

    for kind in (*FORESEEN, Exception):
        app.add_exception_handler(kind, handle)

    @app.exception_handler(HTTPException)
    async def from_framework(request: Request, error: HTTPException) -> JSONResponse:
        status, code, detail = refusal_of(error)
        path = request.scope["path"]
        # The router names only the methods of the first route that has this path.
        headers = {"Allow": allowed} if status == 405 and (allowed := _methods(app, path)) else error.headers
        refusal = Refusal(status, code, f"{request.method} {path}: {detail}")
        return error_reply(request.scope, refusal, headers)


def _methods(app: FastAPI, path: str) -> str:
    routes = [route for route in iter_route_contexts(app.routes) if route.path_regex.match(path)]
    methods = {method for route in routes if route.path == routes[0].path for method in route.methods or ()}
    return ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))


def _describe(fault: Mapping[str, Any]) -> str:
    source, *path = fault["loc"]
    field = ".".join(map(str, path))
    if fault["type"] == "json_invalid":
        place = f", at character {field}" if path != [0] else ""
        return f"The body is not valid JSON: {fault['ctx']['error']}{place}."
    if not field:
        if isinstance(fault.get("input"), bytes):
            return "Send the body as JSON, with the header Content-Type: application/json."
        return f"The {source}: {_reason(fault)}."
    noun = "field" if source == "body" else f"{source} parameter"
    if fault["type"] == "extra_forbidden":
        return f"Unknown {noun} {field!r}; /docs lists the known ones."
    if fault["type"] == "missing":
        return f"The {noun} {field!r} is required."
    return f"The {noun} {field!r}: {_reason(fault)}."


def _reason(fault: Mapping[str, Any]) -> str:
    return str(fault["msg"]).removeprefix("Value error, ").rstrip(".")
