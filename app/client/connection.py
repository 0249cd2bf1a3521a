"""Requests to one service: its address and key, time-outs, retries, and replies turned into errors."""

import os
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote

import httpx
import orjson

from app import __version__
from app.client.bodies import Body
from app.client.errors import (
    AccessError,
    ConflictError,
    InvalidInputError,
    NamuError,
    NotFoundError,
    TimedOutError,
    UnreachableError,
)

DEFAULT_URL = "http://127.0.0.1:8000"
CONNECT_SECONDS = 5.0
FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 10.0
PAGE_SIZE = 1000
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_ERRORS = {401: AccessError, 403: AccessError, 404: NotFoundError, 409: ConflictError}
_ERRORS |= dict.fromkeys([400, 406, 413, 415, 422], InvalidInputError)
_BUSY = (502, 503, 504)


def route(*parts: object) -> str:
    """The path under /v1 with these segments, each of which stays one segment."""
    for part in map(str, parts):
        # Servers route on the decoded path, so quoting cannot keep these from naming another resource.
        if "/" in part or part in ("", ".", ".."):
            raise InvalidInputError("invalid_reference", f"{part!r} cannot name anything. Use the id.")
    return "/v1/" + "/".join(quote(str(part), safe=":@", errors="replace") for part in parts)


class Key(httpx.Auth):
    """Holds the API key where no repr shows it."""

    def __init__(self, key: str | None) -> None:
        self._key = (os.environ.get("NAMU_API_KEY", "") if key is None else key).strip()

    def __bool__(self) -> bool:
        return bool(self._key)

    def auth_flow(self, request: httpx.Request) -> Any:
        if not self._key.isprintable():  # the HTTP library would refuse it too, and quote it
            raise AccessError("invalid_key", "The API key holds a line break or another control character.")
        request.headers = httpx.Headers(request.headers, encoding="utf-8")
        request.headers["Authorization"] = f"Bearer {self._key}"
        yield request


class Connection:
    def __init__(self, url: str | None, key: Key, timeout: float | None, retries: int) -> None:
        address = _address(url or os.environ.get("NAMU_URL") or DEFAULT_URL)
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self.timeout = timeout
        self._has_key, self._retries = bool(key), retries
        self._http = httpx.Client(
            base_url=address,
            auth=key or None,
            headers={"User-Agent": f"namu/{__version__}"},
            timeout=httpx.Timeout(timeout, connect=min(timeout or CONNECT_SECONDS, CONNECT_SECONDS)),
            # Plain HTTP needs no certificates, which are slow to load. This context would trust nobody.
            verify=address.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=address.host not in _LOOPBACK,  # a proxy's loopback is not ours
        )

    def close(self) -> None:
        self._http.close()

    def json(self, method: str, path: str, **request: Any) -> Any:
        with self.reply(method, path, **request) as response:
            content = response.read()
        try:
            return None if response.status_code == httpx.codes.NO_CONTENT else orjson.loads(content)
        except orjson.JSONDecodeError:
            raise self._stranger(response) from None

    def content(self, method: str, path: str, **request: Any) -> bytes:
        with self.reply(method, path, **request) as response:
            return response.read()

    def pages(self, path: str, limit: int | None, offset: int = 0, **query: Any) -> list[Any]:
        """The items of a list, up to `limit`, in as many requests as that takes."""
        items: list[Any] = []
        while True:
            size = PAGE_SIZE if limit is None else min(PAGE_SIZE, limit - len(items))
            page = self.json("GET", path, query=query | {"offset": offset + len(items), "limit": size})
            if "items" not in page:  # other model servers have a /v1/models too, and on the same port
                raise UnreachableError("unexpected_reply", f"{self.url} answered, but not as Namu does.")
            items += page["items"]
            if not page["items"] or len(items) == limit or offset + len(items) >= page["total"]:
                return items

    @contextmanager
    def reply(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: Body | None = None,
        accept: str = "*/*",
        safe: bool = False,
    ) -> Iterator[httpx.Response]:
        """A successful reply, yet to be read. `safe` says that sending it twice does no harm, as for GET."""
        given = {name: value for name, value in (query or {}).items() if value is not None}
        headers = {"Accept": accept} | (body.headers if body else {})
        try:
            request = self._http.build_request(method, path, params=given, headers=headers, content=body)
            response = self._send(request, safe or method == "GET", body is None or body.is_repeatable)
            with closing(response):
                if not response.is_success:
                    raise self._refusal(response)
                yield response
            return
        except (httpx.RequestError, httpx.InvalidURL, UnicodeEncodeError) as error:
            failure = self._failure(error, safe or method == "GET")
        raise failure  # out here it has no context, whose frames would hold the request's headers

    def _send(self, request: httpx.Request, is_safe: bool, is_repeatable: bool) -> httpx.Response:
        for attempt in range(self._retries if is_repeatable else 0):
            pause = FIRST_PAUSE_SECONDS * 2**attempt
            try:
                response = self._http.send(request, stream=True)
            except httpx.ConnectError:
                pass  # nothing was sent
            except (httpx.NetworkError, httpx.RemoteProtocolError):
                if not is_safe:
                    raise
            else:
                if not _is_worth_repeating(response, is_safe):
                    return response
                asked = response.headers.get("retry-after", "")
                pause = int(asked) if asked.isdecimal() else pause
                if pause > LONGEST_PAUSE_SECONDS:
                    return response
            time.sleep(pause)
        return self._http.send(request, stream=True)

    def _refusal(self, response: httpx.Response) -> NamuError:
        status, problem = response.status_code, _problem(response)
        if problem is None:
            return self._stranger(response)
        code, message = problem
        if status == httpx.codes.UNAUTHORIZED:
            fault = "does not accept this key" if self._has_key else "needs a key"
            message = f"The service at {self.url} {fault}. Set NAMU_API_KEY to one that it knows."
        return (TimedOutError if code == "timed_out" else _ERRORS.get(status, NamuError))(
            code, message, status
        )

    def _stranger(self, response: httpx.Response) -> NamuError:
        """For a reply that Namu did not write: a proxy's, or another program's on the port."""
        answer = f"{response.status_code} {response.reason_phrase}"
        if response.has_redirect_location:
            answer += f" to {response.headers['location']}"
        kind = _ERRORS[status] if (status := response.status_code) in (401, 403, 413) else UnreachableError
        return kind("unexpected_reply", f"{self.url} answered {answer}, and not as Namu does.", status)

    def _failure(self, error: Exception, is_safe: bool) -> NamuError:
        if not isinstance(error, httpx.RequestError):
            return InvalidInputError("invalid_request", f"The options do not fit in a URL: {error}.")
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            return UnreachableError(
                "unreachable",
                f"No server answers at {self.url} ({error}). Start one with `namu serve`, or set NAMU_URL "
                "to the address of one that runs.",
            )
        doubt = "" if is_safe else " The request may have taken effect: look before you repeat it."
        if isinstance(error, httpx.TimeoutException):
            return TimedOutError("timed_out", f"{self.url} was silent for {self.timeout:g} s.{doubt}")
        return UnreachableError("connection_lost", f"The connection to {self.url} broke.{doubt}")


def _address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url.strip() if "://" in url else f"http://{url.strip()}")
        address.host.encode("idna")  # as the socket will
    except (httpx.InvalidURL, UnicodeError):
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host or (address.port or 0) >= 2**16:
        raise InvalidInputError("invalid_url", f"Give the service's address in the form {DEFAULT_URL}.")
    return address


def _problem(response: httpx.Response) -> tuple[str, str] | None:
    """The code and the detail of an error reply, if Namu wrote it."""
    try:
        problem = orjson.loads(response.read())
        return problem["code"], problem["detail"]
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return None


def _is_worth_repeating(response: httpx.Response, is_safe: bool) -> bool:
    if response.status_code != httpx.codes.TOO_MANY_REQUESTS and not (
        is_safe and response.status_code in _BUSY
    ):
        return False
    problem = _problem(response)
    return problem is None or problem[0] != "timed_out"  # work that ran out of time would do so again
