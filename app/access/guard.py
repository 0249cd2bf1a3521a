"""The checks that every request passes before any routing."""

from functools import lru_cache, partial

from starlette.types import ASGIApp, Receive, Scope, Send

from app.access import paths
from app.access.keyring import Keyring
from app.access.origins import Headers, is_cross_site, is_known_host, is_loopback
from app.access.sign_in import session_in, to_sign_in
from app.http.body_limit import BodyLimit, CountedBody
from app.http.problems import Refusal, error_reply
from app.http.security import with_safe_headers
from app.settings import Settings

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})

CROSS_SITE = Refusal(
    403, "cross_site", "A page of another site or port sent this request. Call from a server."
)
NO_KEY = Refusal(401, "unauthorized", "Send the service's key in the header Authorization: Bearer KEY.")
WRONG_KEY = Refusal(
    401, "unauthorized", "The key is wrong, or has been reset. Send Authorization: Bearer KEY."
)
PREDICT_ONLY = Refusal(403, "predict_only", "This key is only for predictions. Send the full key.")
NOT_LOCAL = Refusal(403, "no_key_set", "With no key, only loopback is served. `namu key reset` makes one.")
UNKNOWN_HOST = Refusal(
    403,
    "unknown_host",
    "With no key, the Host must be localhost or a loopback address. "
    "Set a key, or add the name to NAMU_ALLOWED_HOSTS.",
)


class Guard:
    """One pure ASGI layer for all of them: a whole prediction takes only tens of microseconds."""

    def __init__(self, app: ASGIApp, settings: Settings, keyring: Keyring) -> None:
        self._app = app
        self._keyring = keyring
        self._is_known_host = lru_cache(maxsize=16)(partial(is_known_host, settings.allowed_hosts))
        self._table_limit = BodyLimit(settings.max_body_mb, "NAMU_MAX_BODY_MB")
        self._small_limit = BodyLimit(settings.max_request_mb, "NAMU_MAX_REQUEST_MB")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})

        headers = scope["headers_by_name"] = dict(scope["headers"])  # the fast path reads them too
        method, path = scope["method"], scope["path"]
        # A prediction's reply is never markup, and no other site can ask for it. Each header takes time.
        if method != "POST" or not path.endswith(paths.PREDICTING_ENDS) or not path.startswith("/v"):
            send = with_safe_headers(send)
        limit = self._small_limit if path in paths.SMALL_BODIES else self._table_limit

        refusal: Refusal | None
        if method not in SAFE_METHODS and is_cross_site(headers):
            refusal = CROSS_SITE
        elif path in paths.PROBES:
            refusal = None
        elif self._keyring.digests:
            refusal = self._check_key(scope, headers)
        else:
            refusal = self._check_place(scope, headers)
        if not refusal and int(headers.get(b"content-length", 0)) > limit.n_bytes:
            refusal = limit.refusal

        if refusal:
            await _refuse(refusal, scope, receive, send)
        elif b"transfer-encoding" in headers:
            await CountedBody(limit, receive, send).serve(self._app, partial(_refuse, limit.refusal), scope)
        else:
            await self._app(scope, receive, send)
        return None

    def _check_key(self, scope: Scope, headers: Headers) -> Refusal | None:
        authorization = headers.get(b"authorization", b"")
        role = self._keyring.role_of(authorization)
        if role == "full" or (role == "predict" and paths.is_for_predict_key(scope["method"], scope["path"])):
            return None
        if b"cookie" in headers and self._keyring.accepts_session(session_in(headers[b"cookie"])):
            scope["signed_in"] = True
            return None
        if paths.is_open(scope["path"]):
            return None
        if role == "predict":
            return PREDICT_ONLY
        return WRONG_KEY if authorization.lower().startswith(b"bearer ") else NO_KEY

    def _check_place(self, scope: Scope, headers: Headers) -> Refusal | None:
        # A server that listens beyond loopback starts with a key, but the key can be removed while it runs.
        if not is_loopback(scope["server"][0]):
            return NOT_LOCAL
        return None if self._is_known_host(headers.get(b"host", b"")) else UNKNOWN_HOST


async def _refuse(refusal: Refusal, scope: Scope, receive: Receive, send: Send) -> None:
    if refusal is NO_KEY and paths.is_page(scope["path"]):
        return await to_sign_in(scope)(scope, receive, send)
    challenge = {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None
    return await error_reply(scope, refusal, challenge)(scope, receive, send)
