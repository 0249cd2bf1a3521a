"""Taking a form off a request, and reading what a person typed into it."""

from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.datastructures import FormData

from app.http.dependencies import Service
from app.typed_values import value_of

_FIELDS_BESIDE_COLUMNS = 1000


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
