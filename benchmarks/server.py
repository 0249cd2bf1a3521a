"""Servers of the benchmark's own, on loopback."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

_ROUTINE = re.compile(r'"level": ?"info"|\bINFO\b|^Database: |^Compiling ')


@contextmanager
def serve(folder: Path, core: int | None = None, **variables: str) -> Iterator[tuple[str, psutil.Process]]:
    """A fresh server, so that memory kept from one size does not hide the next one's."""
    port = free_port()
    variables = {"NAMU_DATABASE_URL": f"sqlite:///{folder / 'namu.db'}", **variables}
    command = [sys.executable, "-m", "app", "serve", "--port", str(port)]
    with running(command, port, "/health/ready", core, **variables) as server:
        yield server


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def on_core(core: int | None, command: list[str]) -> list[str]:
    return command if core is None else ["taskset", "--cpu-list", str(core), *command]


@contextmanager
def running(
    command: list[str], port: int, probe: str, core: int | None, **variables: str
) -> Iterator[tuple[str, psutil.Process]]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NAMU_")}
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryFile("a+") as log:  # a terminal would slow a line for each request
        server = subprocess.Popen(
            on_core(core, command),
            env=environment | variables,
            cwd=Path(__file__).parents[1],
            stdout=log,
            stderr=log,
        )
        try:
            wait_until_ready(url, server, probe)
            yield url, psutil.Process(server.pid)
        finally:
            server.terminate()
            server.wait()
            log.seek(0)
            sys.stderr.writelines(line for line in log if not _ROUTINE.search(line))


def wait_until_ready(url: str, server: subprocess.Popen[bytes], probe: str = "/health/ready") -> None:
    deadline = time.monotonic() + 300
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if httpx.get(url + probe, trust_env=False).is_success:
                return
        time.sleep(0.02)
    sys.exit("The server did not start.")
