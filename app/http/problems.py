"""Every error as RFC 9457 problem details."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.errors import ConflictError, NotFoundError, ServiceError, UnavailableError
from engine.errors import InputError

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
STATUS_OF = {InputError: 422, NotFoundError: 404, ConflictError: 409, UnavailableError: 503}
MAX_FAULTS_SHOWN = 10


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


def problem(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    body = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return JSONResponse(body.model_dump(), status, headers, MEDIA_TYPE)


def answer_errors_as_problems(app: FastAPI) -> None:
    @app.exception_handler(InputError)
    @app.exception_handler(ServiceError)
    async def known(_: Request, error: InputError | ServiceError) -> JSONResponse:
        status = next((status for kind, status in STATUS_OF.items() if isinstance(error, kind)), 500)
        return problem(status, error.code, error.message)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return problem(422, "invalid_request", " ".join(map(_describe, error.errors()[:MAX_FAULTS_SHOWN])))

    @app.exception_handler(HTTPException)
    async def from_framework(request: Request, error: HTTPException) -> JSONResponse:
        detail = f"{request.method} {request.scope['path']}: {error.detail.rstrip('.')}. See /docs."
        return problem(error.status_code, HTTPStatus(error.status_code).name.lower(), detail, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def hung_up(_: Request, __: ClientDisconnect) -> JSONResponse:
        return problem(400, "incomplete_body", "The connection closed before the whole body arrived.")

    @app.exception_handler(OperationalError)
    async def database_down(_: Request, error: OperationalError) -> JSONResponse:
        logger.error("The database refused a request: %s", error.orig)
        return problem(503, "storage_unavailable", "The database is full, busy or out of reach. Try again.")

    @app.exception_handler(Exception)
    async def unforeseen(_: Request, __: Exception) -> JSONResponse:
        closing = {"Connection": "close"}  # as uvicorn is about to, once it has logged the error
        return problem(500, "internal_error", "The request failed; the server's log has the cause.", closing)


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
