"""What the OpenAPI schema says of the key."""

from copy import deepcopy
from typing import Any

from fastapi import FastAPI

from app.access.keyring import Keyring
from app.access.paths import PROBES


def document_key(app: FastAPI, keyring: Keyring) -> None:
    """Gives /docs its Authorize button, for as long as a key is set."""
    plain_schema = app.openapi
    app.openapi = lambda: _with_key(plain_schema()) if keyring.digests else plain_schema()  # type: ignore[method-assign]


def _with_key(schema: dict[str, Any]) -> dict[str, Any]:
    schema = deepcopy(schema)
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path in schema["paths"].keys() - PROBES:
        for operation in schema["paths"][path].values():
            operation["security"] = [{"key": []}]
    return schema
