"""How deeply the JSON of a request that holds settings may nest."""

from contextlib import suppress
from json import JSONDecodeError

from fastapi import Depends, Request

from app.tables.limits import check_nesting


async def _check_body(request: Request) -> None:
    with suppress(JSONDecodeError):  # a body of another type, which validation is about to refuse
        check_nesting(await request.json())


# Dependencies run before the body is validated.
SHALLOW_JSON = Depends(_check_body)
