"""Requests that FastAPI cannot parse for us: they come with no Content-Type, bare NaN, or bytes behind."""

import re
from codecs import BOM_UTF8
from typing import Any, TypeVar

import orjson
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

from app.tables.limits import check_nesting
from app.tables.wording import quoted
from engine.errors import InputError

Shape = TypeVar("Shape", bound=BaseModel)

# All up to the next N outside a string. Nothing in it can fail to match, so nothing is scanned twice.
_UP_TO_NAN = re.compile(rb'((?:[^"N]++|"(?:[^"\\]++|\\.)*+"?)*+)(NaN|N|\Z)', re.DOTALL)


def parse_json(text: bytes, subject: str) -> Any:
    """Takes a bare NaN for null, since both protocols' clients write a missing value so."""
    if b"NaN" in text:
        text = _UP_TO_NAN.sub(lambda found: found[1] + (b"null" if found[2] == b"NaN" else found[2]), text)
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        near = quoted(error.doc[max(error.pos - 20, 0) : error.pos + 20])
        raise InputError("invalid_json", f"{subject} is not valid JSON near {near}: {error.msg}.") from error
    check_nesting(document)
    return document


def parse_body(data: bytes, shape: type[Shape]) -> Shape:
    document = parse_json(data.removeprefix(BOM_UTF8), "The body")
    if not isinstance(document, dict):
        message = f"The body must be a JSON object, with fields among {', '.join(shape.model_fields)}."
        raise InputError("invalid_request", message)
    try:
        return shape.model_validate(document)
    except ValidationError as error:
        faults = [fault | {"loc": ("body", *fault["loc"])} for fault in error.errors(include_url=False)]
        raise RequestValidationError(faults) from error
