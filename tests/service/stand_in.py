"""Loopback servers that misbehave to order, for what a real service does too seldom to test."""

import json
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG_UP, SILENCE = "hang up", "silence"
MODEL = {
    "id": "m1",
    "name": "iris",
    "version": 1,
    "created_at": "2024-01-31T12:00:00Z",
    "status": "ready",
    "progress": 1.0,
    "warnings": [],
}
DATASET = {"id": "d1", "name": "iris", "created_at": MODEL["created_at"], "warnings": []}


def problem(status, code, **headers):
    return status, {"code": code, "detail": f"It is {code}."}, headers


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes


@contextmanager
def scripted(*replies):
    """Yields its URL and the requests so far. The last reply repeats.

    A reply is a JSON document, a tuple of status, body and headers, HANG_UP, SILENCE, or a function that
    gives one of those.
    """
    requests, over = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            reply = replies[min(len(requests), len(replies) - 1)]
            requests.append(Request(self.command, self.path, dict(self.headers), body))
            reply = reply() if callable(reply) else reply
            if reply == SILENCE:
                over.wait()
            if reply in (HANG_UP, SILENCE):
                return
            status, body, headers = reply if isinstance(reply, tuple) else (200, reply, {})
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in ({"content_length": len(content)} | headers).items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_DELETE = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            over.set()
            server.shutdown()


@contextmanager
def nobody():
    """The URL of a port that is held, so that nothing else can have it, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
