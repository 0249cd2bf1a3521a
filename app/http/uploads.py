"""Taking a table off a request, as a multipart `file` or as the raw body."""

import errno
import io
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any, NamedTuple

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from app.errors import UnavailableError
from app.tables import Upload
from app.tables.packed import unpack, unpacked
from engine.errors import InputError

_HELD_BYTES = 1 << 22  # a longer body goes to disk
_PIECE_BYTES = 1 << 20


class SpooledUpload(NamedTuple):
    file: IO[bytes]
    content_type: str | None
    filename: str | None = None


async def read_body(request: Request) -> bytes:
    """The whole body, unpacked if it has a Content-Encoding."""
    is_packed = _is_packed(request)
    body = io.BytesIO()  # hands over its buffer with no copy, where joining the pieces would make one
    async for piece in request.stream():
        body.write(piece)
    return await run_in_threadpool(unpacked, body.getvalue()) if is_packed else body.getvalue()


async def _take_upload(request: Request) -> Upload:
    if not _is_form(request):
        return Upload(await read_body(request), request.headers.get("content-type"))
    async with spooled_upload(request) as (file, content_type, filename):
        return Upload(await run_in_threadpool(file.read), content_type, filename)


@asynccontextmanager
async def spooled_upload(request: Request) -> AsyncIterator[SpooledUpload]:
    """The table in a temporary file, for a route that need not hold it whole."""
    async with AsyncExitStack() as stack:
        stack.enter_context(_refusing_when_full())
        pieces = request.stream()
        if (is_packed := _is_packed(request)) or not _is_form(request):
            body = UploadFile(stack.enter_context(_spool()))
            async for piece in pieces:
                await body.write(piece)
            await body.seek(0)
            if is_packed:
                packed, body = body, UploadFile(stack.enter_context(_spool()))
                await run_in_threadpool(unpack, packed.file, body.file)
            if not _is_form(request):
                yield SpooledUpload(body.file, request.headers.get("content-type"))
                return
            pieces = _pieces_of(body)
        try:
            form = await MultiPartParser(request.headers, pieces).parse()
        except MultiPartException as error:
            raise HTTPException(400, error.message) from error
        stack.push_async_callback(form.close)
        if (fields := [name for name, _ in form.multi_items()]) != ["file"]:
            message = (
                f"The form must have one field, 'file', but has {fields}. Options go in the query string."
            )
            raise InputError("invalid_form", message)
        if not isinstance(field := form["file"], UploadFile):
            raise InputError(
                "invalid_form", "The field 'file' is not a file. With curl, write -F file=@PATH."
            )
        yield SpooledUpload(field.file, field.content_type, field.filename)


@contextmanager
def _refusing_when_full() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno != errno.ENOSPC and f"os error {errno.ENOSPC})" not in str(error):  # as Polars puts it
            raise
        message = (
            "The server's folder for temporary files is full. Send less at once, or make room in TMPDIR."
        )
        raise UnavailableError("temporary_storage_full", message) from error


def _spool() -> Any:
    return SpooledTemporaryFile(_HELD_BYTES)


async def _pieces_of(file: UploadFile) -> AsyncGenerator[bytes, None]:
    while piece := await file.read(_PIECE_BYTES):
        yield piece


def _is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


def _is_packed(request: Request) -> bool:
    coding = request.headers.get("content-encoding", "").strip().lower()
    if coding not in ("", "identity", "gzip", "x-gzip", "deflate"):
        raise HTTPException(
            415, "Content-Encoding may be gzip or deflate", {"Accept-Encoding": "gzip, deflate"}
        )
    return coding not in ("", "identity")


TableUpload = Annotated[Upload, Depends(_take_upload)]


def table_body(example_rows: list[dict[str, Any]]) -> dict[str, Any]:
    """The OpenAPI description of a body that is a table, for a route's `openapi_extra`."""
    rows = {"type": "array", "items": {"type": "object"}}
    matrix = {
        "columns": {"type": "array", "items": {"type": "string"}},
        "data": {"type": "array", "items": {"type": "array"}},
    }
    file = {"type": "string", "format": "binary"}
    lines = [list(example_rows[0]), *(list(row.values()) for row in example_rows)]
    content = {
        "application/json": {
            "schema": {"anyOf": [_object(rows=rows), rows, _object(**matrix)]},
            "example": {"rows": example_rows},
        },
        "text/csv": {
            "schema": {"type": "string"},
            "example": "".join(",".join(map(str, line)) + "\n" for line in lines),
        },
        "multipart/form-data": {"schema": _object(file=file)},
        "application/octet-stream": {"schema": file},
    }
    description = "A table: CSV or TSV, xlsx, Parquet, Arrow IPC, JSON Lines or JSON."
    return {"requestBody": {"required": True, "description": description, "content": content}}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}
