"""/v1/models: export and import."""

import asyncio
import re
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Path, Query, Response
from fastapi.concurrency import run_in_threadpool

from app.exchange.exporting import FILE_TYPES, export_model
from app.exchange.importing import store_model
from app.exchange.schemas import Format, example_file
from app.http.dependencies import ModelRef, Service, example
from app.http.routing import strict_router
from app.http.uploads import TableUpload
from app.models.schemas import ModelReply, Name
from app.models.service import get_model

router = strict_router("/v1/models", "exchange")

# Exports take turns, so that a crowd of them costs predictions no more time, memory or threads than one.
_turn = asyncio.Lock()

_FILE = {"type": "string", "format": "binary"}
_IMPORT_BODY = {
    "required": True,
    "description": "A file from `export?format=namu` or from an estimator's `save`, as it is or in Base64.",
    "content": {
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
        },
        "application/octet-stream": {"schema": _FILE},
        "text/plain": {"schema": {"type": "string", "contentEncoding": "base64"}, "example": example_file()},
    },
}
_EXPORT_REPLY: dict[str, Any] = {
    "description": "The file, as an attachment.",
    "content": {file_type.media_type: {"schema": _FILE} for file_type in FILE_TYPES.values()},
}


@router.post("/import", status_code=201, openapi_extra={"requestBody": _IMPORT_BODY})
def import_model(
    service: Service,
    upload: TableUpload,
    response: Response,
    name: Annotated[
        Name | None,
        Query(description="A name that exists gets a new version.", openapi_examples=example("setosa")),
    ] = None,
) -> ModelReply:
    """Store a model file as a ready version. It has no dataset, and can do all that needs no rows."""
    model_id = store_model(service.database, service.settings, name, upload.data)
    response.headers["Location"] = f"{router.prefix}/{model_id}"
    return get_model(service.database, model_id)


@router.get("/{ref}/export", response_class=Response, responses={200: _EXPORT_REPLY})
async def export(
    service: Service,
    ref: Annotated[ModelRef, Path(description="A model's reference.", openapi_examples=example("setosa:1"))],
    format: Annotated[Format, Query(description="`namu` is the one that can be imported again.")] = "namu",
) -> Response:
    """The model as a file that predicts what the service predicts. No export holds rows."""
    served, file_type = await run_in_threadpool(service.cache.get, ref), FILE_TYPES[format]
    async with _turn:
        content = await run_in_threadpool(export_model, service.database, served, format)
    stem = f"{served.identity['name']}_v{served.identity['version']}"
    return Response(
        content,
        media_type=file_type.media_type,
        headers={"Content-Disposition": _attachment(stem, file_type.suffix)},
    )


def _attachment(stem: str, suffix: str) -> str:
    """RFC 6266, with an ASCII name for old clients. Either is safe in a shell, and imports as a module."""
    name, ascii_name = (re.sub(r"\W", "_", stem, flags=flags) for flags in (re.UNICODE, re.ASCII))
    return f"attachment; filename=\"{ascii_name}.{suffix}\"; filename*=UTF-8''{quote(name)}.{suffix}"
