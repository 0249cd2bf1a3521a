"""Headers that keep a browser from running or framing what a reply holds."""

from collections.abc import Awaitable

from starlette.datastructures import MutableHeaders
from starlette.types import Message, Send

DOCS_ASSETS = "/docs/assets"
SAFE_HEADERS = {"x-content-type-options": "nosniff", "x-frame-options": "SAMEORIGIN"}
# Opened in a tab of its own, an SVG is a document of our origin, and it is full of users' text.
SVG_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; sandbox"


def with_safe_headers(send: Send) -> Send:
    def send_safely(message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            for name, value in SAFE_HEADERS.items():
                headers.setdefault(name, value)
            if headers.get("content-type", "").startswith("image/svg"):
                headers["content-security-policy"] = SVG_POLICY
        return send(message)

    return send_safely
