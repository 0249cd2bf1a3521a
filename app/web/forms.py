"""Taking a form off a request, and reading what a person typed into it."""

import re
from collections.abc import AsyncIterator
from typing import Annotated, Any

import orjson
from fastapi import Depends, Request
from starlette.datastructures import FormData

from app.http.dependencies import Service

_FIELDS_BESIDE_COLUMNS = 1000
_PYTHON_WORDS = {"None": None, "True": True, "False": False}
_DRAW = re.compile(r"(?P<kind>\w+)\s*\((?P<bounds>.*)\)")
_BARE_FRACTION = re.compile(r"^(-?)(?=\.\d)")


async def _take_form(request: Request, service: Service) -> AsyncIterator[FormData]:
    most = service.settings.max_columns + _FIELDS_BESIDE_COLUMNS
    async with request.form(max_files=1, max_fields=most) as form:
        yield form


Form = Annotated[FormData, Depends(_take_form)]


def filled(form: FormData, prefix: str = "") -> dict[str, str]:
    """The text fields under a prefix, by the rest of their names. An empty one asks for the default."""
    return {
        name.removeprefix(prefix): text
        for name, text in form.items()
        if name.startswith(prefix) and isinstance(text, str) and text.strip()
    }


def typed(form: FormData, prefix: str) -> dict[str, Any]:
    return {name: value_of(text) for name, text in filled(form, prefix).items()}


def value_of(text: str) -> Any:
    """JSON, or else a bare word. Whatever receives the value refuses one of the wrong kind, by name."""
    text = text.strip()
    try:
        return orjson.loads(_BARE_FRACTION.sub(r"\g<1>0", text))
    except orjson.JSONDecodeError:
        return _PYTHON_WORDS.get(text, text.strip("'"))


def values_of(text: str) -> Any:
    """One entry of a search's space: `3, 5, null`, or `range(2, 10)` and its like."""
    if draw := _DRAW.fullmatch(text.strip()):
        return {draw["kind"]: values_of(draw["bounds"])}
    if isinstance(listed := value_of(f"[{text}]"), list):  # these values may hold commas themselves
        return listed
    return [value_of(each) for each in text.split(",") if each.strip()]
