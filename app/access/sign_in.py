"""Signing a browser in with the key, and out again."""

import re
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request
from fastapi.responses import RedirectResponse
from starlette.requests import cookie_parser
from starlette.types import Scope

from app.access.keyring import SESSION_SECONDS
from app.access.paths import SIGN_IN, SIGN_OUT
from app.http.dependencies import Service

router = APIRouter(include_in_schema=False)

COOKIE = "namu_session"
# A browser reads //name and /\name as another host, and drops tabs and line breaks before it reads.
_LOCAL_PATH = re.compile(r"/(?!/)[^\\\x00-\x1f\x7f]*")


def session_in(cookies: bytes) -> str:
    return cookie_parser(cookies.decode("latin-1")).get(COOKIE, "")


def to_sign_in(scope: Scope) -> RedirectResponse:
    """And back afterwards, unless the request was a form's, which a redirect cannot send again."""
    asked = scope["raw_path"] + (b"?" + scope["query_string"] if scope["query_string"] else b"")
    return _to_form(next=asked if scope["method"] == "GET" else "/")


@router.post(SIGN_IN)
async def sign_in(
    service: Service,
    request: Request,
    key: Annotated[str, Form()] = "",
    destination: Annotated[str, Form(alias="next")] = "/",
) -> RedirectResponse:
    destination = destination if _LOCAL_PATH.fullmatch(destination) else "/"
    reply = RedirectResponse(destination, 303)
    if session := service.keyring.open_session(key):
        reply.set_cookie(COOKIE, session, max_age=SESSION_SECONDS, **_cookie_options(request))
    elif service.keyring.digests:
        return _to_form(failed="1", next=destination)
    return reply


@router.post(SIGN_OUT)
async def sign_out(service: Service, request: Request) -> RedirectResponse:
    reply = RedirectResponse(SIGN_IN if service.keyring.digests else "/", 303)
    reply.delete_cookie(COOKIE, **_cookie_options(request))
    return reply


def _to_form(**query: str | bytes) -> RedirectResponse:
    return RedirectResponse(f"{SIGN_IN}?{urlencode(query, safe='/')}", 303)


def _cookie_options(request: Request) -> dict[str, Any]:
    # Behind a proxy, it is the form's Origin that tells whether the browser speaks HTTPS.
    over_tls = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    return {"httponly": True, "samesite": "lax", "secure": over_tls}
