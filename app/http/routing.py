"""Routes that ignore nothing a caller sends."""

from collections.abc import Callable, Coroutine
from json import JSONDecodeError
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute

from app.http.problems import PROBLEM_RESPONSES
from engine.errors import InputError


class StrictJSONRequest(Request):
    async def json(self) -> Any:
        body = orjson.loads(await self.body())  # unlike json, refuses NaN, Infinity and broken Unicode
        try:
            orjson.dumps(body)  # it reads deeper nesting than it, or any recursive check, can take
        except TypeError as error:
            raise JSONDecodeError("it is nested too deeply", "", 0) from error
        return body


class StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        known = [
            field.alias
            for field in get_flat_params(self.dependant)
            if field.alias not in self.param_convertors
        ]

        async def handle_strictly(request: Request) -> Response:
            for name in request.query_params:
                if name not in known:
                    raise InputError(
                        "unknown_parameter",
                        f"Unknown query parameter {name!r}. This route takes {', '.join(known) or 'none'}.",
                    )
            return await handle(StrictJSONRequest(request.scope, request.receive))

        return handle_strictly


def strict_router(prefix: str, tag: str) -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=StrictRoute, responses=PROBLEM_RESPONSES)


def json_reply(content: Any) -> Response:
    """For long replies: straight from arrays and dicts, with no pydantic model built for each item."""
    return Response(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")
