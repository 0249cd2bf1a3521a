"""The real `namu serve`, in a process of its own, on a free loopback port."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import psutil

from tests.databases import database_url

ROOT = Path(__file__).parents[2]
IRIS = ROOT / "examples" / "iris.csv"
NAMU = (sys.executable, "-m", "app")
FLOWER = {"sepal_length": 5.1, "sepal_width": 3.5, "petal_length": 1.4, "petal_width": 0.2}


def noise(n_rows):
    """A CSV with nothing to learn, on which trees grow deep and slowly."""
    rows = np.random.default_rng(0).random((n_rows, 5))
    return "a,b,c,d,y\n" + "\n".join(",".join(map(str, row)) for row in rows)


def eventually(condition, seconds=30):
    """The first truthy value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
    return value


def environment(**variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NAMU_")}
    return inherited | {"PYTHONPATH": str(ROOT)} | variables


class Api(httpx.Client):
    """A client with the steps that most tests begin with."""

    def upload(self, table, **options):
        """`table` is a path, or CSV text."""
        content = table.read_bytes() if isinstance(table, Path) else table
        return expect(201, self.post("/v1/datasets", content=content, params=options))

    def train(self, dataset, target, **request):
        return expect(
            201, self.post("/v1/models", json={"dataset_id": dataset["id"], "target": target} | request)
        )

    def search(self, dataset, target, **request):
        body = {"dataset_id": dataset["id"], "target": target} | request
        return expect(201, self.post("/v1/searches", json=body))

    def read(self, model, path="", **query):
        return expect(200, self.get(f"/v1/models/{model['id']}{path}", params=query))

    def predict(self, model, rows, **query):
        return expect(200, self.post(f"/v1/models/{model['id']}/predict", json=rows, params=query))

    def count(self, collection):
        return expect(200, self.get(f"/v1/{collection}"))["total"]


def expect(status, response):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refusal(status, response):
    """The problem details of an error reply, checked for their form."""
    problem = expect(status, response)
    assert response.headers["content-type"] == "application/problem+json"
    assert problem["status"] == status
    assert re.fullmatch("[a-z_]+", problem["code"])
    return problem


def warning_codes(reply):
    return [warning["code"] for warning in reply["warnings"]]


def namu(folder, *arguments, **variables):
    """Runs a command to its end, on the folder's database."""
    variables.setdefault("NAMU_DATABASE_URL", database_url(folder))
    command = [*NAMU, *map(str, arguments)]
    return subprocess.run(
        command, cwd=folder, env=environment(**variables), capture_output=True, text=True, timeout=120
    )


def all_gone(processes):
    _, alive = psutil.wait_procs(processes, timeout=0)
    return all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


@dataclass
class Server:
    process: subprocess.Popen
    api: Api
    log: Path


@contextmanager
def serving(folder, *options, command=NAMU, **variables):
    """Its database is `database_url(folder)`, unless NAMU_DATABASE_URL is given."""
    variables.setdefault("NAMU_DATABASE_URL", database_url(folder))
    log = folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "serve", "--port", "0", *options],
            cwd=folder,
            env=environment(**variables),
            stdout=output,
            stderr=output,
            start_new_session=True,  # Linux shares the cores by session, and workers yield to all of theirs
        )

    def address():
        assert process.poll() is None, log.read_text()
        return re.search(r"http://127\.0\.0\.1:\d+", log.read_text())

    try:
        with Api(base_url=eventually(address, 300)[0], timeout=120, trust_env=False) as api:
            eventually(lambda: _is_ready(api), 120)
            yield Server(process, api, log)
    finally:
        process.terminate()
        process.wait(30)


def _is_ready(api):
    try:
        return api.get("/health/ready").is_success
    except httpx.ConnectError:  # with several processes, the address is announced before anyone listens
        return False
