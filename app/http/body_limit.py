"""How many bytes a request's body may hold."""

from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.http.problems import Refusal


class BodyLimit:
    def __init__(self, megabytes: int, variable: str) -> None:
        self.n_bytes = megabytes * 2**20
        detail = f"The body is over this route's limit of {megabytes:,} MB. Send less, or raise {variable}."
        self.refusal = Refusal(413, "too_large_body", detail)


class CountedBody:
    """For a body whose length was not declared.

    Past the limit, the application is told that the caller has hung up, which every reader of a body must
    cope with anyway, and `refuse` answers in its place.
    """

    def __init__(self, limit: BodyLimit, receive: Receive, send: Send) -> None:
        self._room = limit.n_bytes
        self._receive = receive
        self._send = send
        self._answered = False

    async def serve(self, app: ASGIApp, refuse: ASGIApp, scope: Scope) -> None:
        with suppress(ClientDisconnect):
            await app(scope, self._receive_counting, self._send_unless_over)
        if self._room < 0 and not self._answered:
            await refuse(scope, self._receive, self._send)

    async def _receive_counting(self) -> Message:
        if self._room >= 0:
            message = await self._receive()
            self._room -= len(message.get("body", b""))
            if self._room >= 0:
                return message
        return {"type": "http.disconnect"}

    async def _send_unless_over(self, message: Message) -> None:
        if self._room >= 0 or self._answered:
            self._answered = True
            await self._send(message)
