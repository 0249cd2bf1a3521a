"""Requests that FastAPI cannot parse for us: they come with no Content-Type, bare NaN, or bytes behind."""

import re
from codecs import BOM_UTF8
from typing import Any, TypeVar

import orjson
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

from app.tables.limits import check_nesting
from engine.errors import InputError, quoted

Shape = TypeVar("Shape", bound=BaseModel)

# Both protocols' clients write these. As text, an infinity is refused with its row and column.
_BARE_WORDS = {b"NaN": b"null", b"Infinity": b'"inf"', b"-Infinity": b'"-inf"'}
# All up to where one may start, outside a string. No part can fail to match, so nothing is scanned twice.
_UP_TO_WORD = re.compile(
    rb'((?:[^"NI-]++|-(?!I)|"(?:[^"\\]++|\\.)*+"?)*+)(NaN|-?Infinity|[NI-]|\Z)', re.DOTALL
)


def parse_json(text: bytes, subject: str) -> Any:
    if b"NaN" in text or b"Infinity" in text:
        text = _UP_TO_WORD.sub(lambda found: found[1] + _BARE_WORDS.get(found[2], found[2]), text)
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
