"""What every page shares: its templates, its headers, its paging, and errors that are pages too."""

from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import ValidationError

from app import __version__
from app.http.problems import FORESEEN, refusal_of
from app.web import charts, wording

PAGE_SIZE = 25
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # or the back button would show data after signing out
}

Position = Annotated[int, Query(ge=1, le=2**31 // 100)]  # a page or a row, counted from 1

_templates = Environment(
    loader=PackageLoader("app.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(wording.FILTERS)
_templates.globals.update(PAGE_SIZE=PAGE_SIZE, charts=charts, namu_version=__version__, zip=zip)


def render(request: Request, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    html = _templates.get_template(f"{template}.html").render(request=request, **context)
    return HTMLResponse(html, status, HEADERS)


async def render_aside(request: Request, template: str, /, **context: Any) -> HTMLResponse:
    """For an async page: on the event loop, rendering would hold up predictions."""
    return await run_in_threadpool(render, request, template, **context)


def go_to(path: str) -> RedirectResponse:
    return RedirectResponse(path, HTTPStatus.SEE_OTHER)


def window(page: int, size: int = PAGE_SIZE) -> tuple[int, int]:
    """The offset and limit of a page."""
    return (page - 1) * size, size


class PageRoute(APIRoute):
    """Answers a refusal with a page. site.js lifts the message out of it, into the form that caused it."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_page(request: Request) -> Response:
            try:
                return await handle(request)
            except ValidationError as error:  # of the API request that a form was turned into
                faults = [fault | {"loc": ("body", *fault["loc"])} for fault in error.errors()]
                refusal = refusal_of(RequestValidationError(faults))
            except FORESEEN as error:
                refusal = refusal_of(error)
            title = HTTPStatus(refusal.status).phrase
            return render(request, "error", refusal.status, title=title, refusal=refusal)

        return handle_as_page


def page_router(prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, route_class=PageRoute, include_in_schema=False)
