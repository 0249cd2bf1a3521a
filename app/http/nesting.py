"""How deeply the JSON of a request that holds settings may nest."""

from contextlib import suppress
from json import JSONDecodeError

from fastapi import Depends, Request

from app.http.dependencies import Service
from engine.errors import InputError


async def _check_nesting(service: Service, request: Request) -> None:
    level = []
    with suppress(JSONDecodeError):  # a body of another type, which validation is about to refuse
        level = [await request.json()]
    limit = service.settings.max_json_depth
    for _ in range(limit):
        level = [
            inner
            for outer in level
            if isinstance(outer, dict | list)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
        ]
        if not level:
            return
    if any(isinstance(value, dict | list) for value in level):
        raise InputError(
            "too_large_nesting",
            f"The JSON is nested more than {limit} deep. Flatten it, or raise NAMU_MAX_JSON_DEPTH.",
        )


# Dependencies run before the body is validated.
SHALLOW_JSON = Depends(_check_nesting)
