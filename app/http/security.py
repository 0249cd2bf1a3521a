"""The API key, checked before any routing."""

import hmac

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from app.http.problems import problem

# A browser cannot send the key when it opens /docs, and these paths hold none of the user's data.
OPEN_PATHS = {"/health/live", "/health/ready", "/docs", "/openapi.json"}
DOCS_ASSETS = "/docs/assets"


class RequireKey:
    """Pure ASGI: Starlette's BaseHTTPMiddleware would cost more than a prediction does."""

    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app = app
        self._key = key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _is_open(scope["path"]) or self._has_key(scope):
            await self._app(scope, receive, send)
        else:
            detail = "Send the service's key in the header Authorization: Bearer KEY."
            await problem(401, "unauthorized", detail, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

    def _has_key(self, scope: Scope) -> bool:
        scheme, _, key = Headers(scope=scope).get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(key.encode("latin-1").strip(), self._key)


def _is_open(path: str) -> bool:
    return path in OPEN_PATHS or path.startswith(f"{DOCS_ASSETS}/")
