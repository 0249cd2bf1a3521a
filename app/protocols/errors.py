"""Errors in each protocol's own shape, since its clients can read no other."""

import re

from pydantic import BaseModel

from app.protocols.schemas import InferenceFailure, InvocationFailure

_INFERENCE = re.compile(r"/v2(?:/|\Z)")
_INVOCATION = re.compile(r"/v1/models/[^/]+/invocations\Z")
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


def protocol_failure(path: str, status: int, detail: str) -> BaseModel | None:
    """By the path and not the route, so that the guard's and the router's refusals are covered too."""
    if _INFERENCE.match(path):
        return InferenceFailure(error=detail)
    if _INVOCATION.match(path):
        return InvocationFailure(error_code=_MLFLOW_CODES.get(status, "BAD_REQUEST"), message=detail)
    return None
