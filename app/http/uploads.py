"""Taking a table off a request, as a multipart `file` or as the raw body."""

import io
from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.datastructures import UploadFile

from app.tables import Upload
from engine.errors import InputError


async def _take_upload(request: Request) -> Upload:
    content_type = request.headers.get("content-type")
    if content_type and content_type.lower().startswith("multipart/form-data"):
        return await _take_form_file(request)
    body = io.BytesIO()  # hands over its buffer with no copy, where joining the pieces would make one
    async for piece in request.stream():
        body.write(piece)
    return Upload(body.getvalue(), content_type)


async def _take_form_file(request: Request) -> Upload:
    async with request.form() as form:
        fields = [name for name, _ in form.multi_items()]
        if fields != ["file"]:
            raise InputError(
                "invalid_form",
                f"The form must have one field, 'file', but has {fields}. Options go in the query string.",
            )
        file = form["file"]
        if not isinstance(file, UploadFile):
            raise InputError(
                "invalid_form", "The field 'file' is not a file. With curl, write -F file=@PATH."
            )
        return Upload(await file.read(), file.content_type, file.filename)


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
