"""The same jobs through HTTP, the client, the command and the pages, on one server.

Each model is a forest of 20 trees. The command's times include starting Python.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx
import psutil

from app.client import Client
from benchmarks.server import serve
from benchmarks.survey import shapes
from benchmarks.timing import duration, heading, peak_growth, race, row
from engine import DecisionTreeClassifier
from engine.model.format import dumps

SHAPES = ["small", "usual", "tenfold", "wide"]
INTERFACES = ["HTTP", "client", "command", "pages"]
N_MODELS = 10_000
PARAMS = {"n_estimators": 20}
Job = tuple[str, list[Callable[[], Any] | None]]  # by interface


class Callers:
    def __init__(self, url: str, folder: Path) -> None:
        self.folder, self._url = folder, url
        self.client = Client(url, on_warning=lambda _: None)
        self._http = httpx.Client(base_url=url, timeout=600, trust_env=False, follow_redirects=True)

    def get(self, path: str) -> Callable[[], Any]:
        return lambda: self._http.get(path).raise_for_status()

    def post(self, path: str, **body: Any) -> Callable[[], Any]:
        return lambda: self._http.post(path, **body).raise_for_status()

    def command(self, *words: object) -> Callable[[], Any]:
        line, variables = (
            [sys.executable, "-m", "app", *map(str, words)],
            os.environ | {"NAMU_URL": self._url},
        )
        return lambda: subprocess.run(line, env=variables, check=True, capture_output=True)


def jobs_on(shape: str, callers: Callers) -> Iterator[Job]:
    table, client, out = shapes.SHAPES[shape](shape), callers.client, callers.folder / "out"
    get, post, command = callers.get, callers.post, callers.command
    labelled, rows, one = (callers.folder / f"{name}.csv" for name in (shape, "rows", "one"))
    table.frame.with_columns(y=table.target).write_csv(labelled)
    table.frame.write_csv(rows)
    table.frame[:1].write_csv(one)
    csv, first = labelled.read_bytes(), table.frame[:1].to_dicts()
    dataset = client.upload(labelled)
    options = {"name": shape, "algorithm": "random_forest", "params": PARAMS}
    client.train(dataset, "y", **options)
    api, page = f"/v1/models/{shape}", f"/models/{shape}"

    yield (
        "upload",
        [
            post("/v1/datasets", content=csv),
            lambda: client.upload(labelled),
            command("upload", labelled),
            post("/datasets", files={"file": ("table.csv", csv)}),
        ],
    )
    yield (
        "train",
        [
            post("/v1/models?wait=600", json={"dataset_id": dataset.id, "target": "y", **options}),
            lambda: client.train(dataset, "y", **options),
            command(
                "train", "--dataset", dataset.id, "-t", "y", "-a", "random_forest", "-p", "n_estimators=20"
            ),
            None,
        ],
    )
    yield (
        "search",
        [
            post(
                "/v1/searches?wait=600",
                json={"dataset_id": dataset.id, "target": "y", "space": {"max_depth": [3, 6]}},
            ),
            lambda: client.search(dataset, "y", {"max_depth": [3, 6]}),
            command("search", "--dataset", dataset.id, "-t", "y", "-s", "max_depth=3,6"),
            None,
        ],
    )
    yield "show", [get(api), lambda: client.get_model(shape), command("show", shape), get(page)]
    yield (
        "predict a row",
        [
            post(f"{api}/predict", json=first),
            lambda: client.predict(shape, first),
            command("predict", shape, one),
            None,
        ],
    )
    yield (
        "predict the table",
        [
            post(f"{api}/predict", content=rows.read_bytes(), headers={"Accept": "text/csv"}),
            lambda: client.predict(shape, table.frame),
            command("predict", shape, rows, "-o", f"{out}.csv"),
            None,
        ],
    )
    yield (
        "explain a row",
        [
            post(f"{api}/explain", json=first),
            lambda: client.explain(shape, first),
            command("explain", shape, one),
            None,
        ],
    )
    yield (
        "permutation importance",
        [
            get(f"{api}/importance?method=permutation&wait=600"),
            lambda: client.importances(shape, "permutation"),
            command("importance", shape, "--method", "permutation"),
            None,
        ],
    )
    yield (
        "draw",
        [
            get(f"{api}/tree?format=svg&max_depth=4"),
            lambda: client.draw(shape, f"{out}.svg", max_depth=4),
            command("draw", shape, f"{out}.svg", "--depth", 4),
            None,
        ],
    )
    yield (
        "export to ONNX",
        [
            get(f"{api}/export?format=onnx"),
            lambda: client.export_model(shape, f"{out}.onnx"),
            command("export", shape, f"{out}.onnx"),
            None,
        ],
    )


def jobs_among_many(callers: Callers) -> Iterator[Job]:
    file = dumps(DecisionTreeClassifier().fit([[0], [1]], [0, 1]).model_)
    for count in range(N_MODELS):
        callers.post(f"/v1/models/import?name=many-{count // 10}", content=file)()
    get, client = callers.get, callers.client
    yield (
        "list the first 100",
        [get("/v1/models"), lambda: client.models(limit=100), callers.command("list"), get("/models")],
    )
    yield (
        "list the last 100",
        [
            get(f"/v1/models?offset={N_MODELS - 100}"),
            lambda: client.models(limit=100, offset=N_MODELS - 100),
            None,
            None,
        ],
    )
    yield "list all", [get(f"/v1/models?limit={N_MODELS}"), client.models, None, None]


def time_jobs(title: str, jobs: Iterator[Job], server: psutil.Process) -> None:
    heading(title, *INTERFACES, "server's peak extra MB")
    for name, calls in jobs:
        offered = {interface: call for interface, call in zip(INTERFACES, calls, strict=True) if call}
        peak = peak_growth(offered["HTTP"], [server, *server.children(recursive=True)])
        times = race(1, **offered)
        row(
            name,
            *(duration(times[each]) if each in times else "" for each in INTERFACES),
            f"{peak / 2**20:.0f}",
        )


def measure(chosen_shapes: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as (url, server):
        callers = Callers(url, Path(folder))
        for shape in chosen_shapes:
            time_jobs(shape, jobs_on(shape, callers), server)
        if chosen_shapes == SHAPES:
            time_jobs(f"{N_MODELS:,} models", jobs_among_many(callers), server)
