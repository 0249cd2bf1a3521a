"""The same jobs through HTTP, the client, the command and the pages, on one server.

The model that is shown, asked and exported is a forest of 20 trees. A command's time includes its start.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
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

SHAPES = ["small", "usual", "tenfold", "wide", "many"]  # the last is of models
INTERFACES = ["http", "client", "command", "pages"]
N_MODELS = 10_000
PARAMS = {"n_estimators": 20}


class Callers:
    def __init__(self, url: str, folder: Path, server: psutil.Process) -> None:
        self.folder, self._url, self._server = folder, url, server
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

    def time_job(self, name: str, **calls: Callable[[], Any]) -> None:
        peak = peak_growth(calls["http"], [self._server, *self._server.children(recursive=True)])
        times = {interface: duration(timed) for interface, timed in race(1, **calls).items()}
        row(name, *(times.get(interface, "") for interface in INTERFACES), f"{peak / 2**20:.0f}")


def time_jobs(shape: str, callers: Callers) -> None:
    table, client, out = shapes.SHAPES[shape](shape), callers.client, callers.folder / "out"
    get, post, command, time_job = callers.get, callers.post, callers.command, callers.time_job
    labelled, rows, one = (callers.folder / f"{name}.csv" for name in (shape, "rows", "one"))
    table.frame.with_columns(y=table.target).write_csv(labelled)
    table.frame.write_csv(rows)
    table.frame[:1].write_csv(one)
    csv, first = labelled.read_bytes(), table.frame[:1].to_dicts()
    dataset = client.upload(labelled)
    options = {"name": shape, "algorithm": "random_forest", "params": PARAMS}
    client.train(dataset, "y", **options)
    api, page = f"/v1/models/{shape}", f"/models/{shape}"

    on_rows, stored = {"dataset_id": dataset.id, "target": "y"}, ("--dataset", dataset.id, "-t", "y")
    form, form_page = {"target": table.frame.width, "holding_out": "on"}, f"/datasets/{dataset.id}/train"
    cells = {f"cell.{place}": value for place, value in enumerate(first[0].values())}
    time_job(
        "upload",
        http=post("/v1/datasets", content=csv),
        client=lambda: client.upload(labelled),
        command=command("upload", labelled),
        pages=post("/datasets", files={"file": ("table.csv", csv)}),
    )
    time_job(
        "train a tree",
        http=post("/v1/models?wait=600", json=on_rows),
        client=lambda: client.train(dataset, "y"),
        command=command("train", *stored),
        pages=post(form_page, data=form),
    )
    time_job(
        "search",
        http=post("/v1/searches?wait=600", json=on_rows | {"space": {"max_depth": [3, 6]}}),
        client=lambda: client.search(dataset, "y", {"max_depth": [3, 6]}),
        command=command("search", *stored, "-s", "max_depth=3,6"),
        pages=post(form_page, data=form | {"searching": "on", "space.tree.max_depth": "3, 6"}),
    )
    time_job(
        "show",
        http=get(api),
        client=lambda: client.get_model(shape),
        command=command("show", shape),
        pages=get(page),
    )
    time_job(
        "predict a row",
        http=post(f"{api}/predict", json=first),
        client=lambda: client.predict(shape, first),
        command=command("predict", shape, one),
    )
    time_job(
        "predict the table",
        http=post(f"{api}/predict", content=rows.read_bytes(), headers={"Accept": "text/csv"}),
        client=lambda: client.predict(shape, table.frame),
        command=command("predict", shape, rows, "-o", f"{out}.csv"),
    )
    time_job(
        "explain a row",
        http=post(f"{api}/explain", json=first),
        client=lambda: client.explain(shape, first),
        command=command("explain", shape, one),
        pages=post(f"{page}/explain", data=cells),
    )
    time_job(
        "permutation importance",
        http=get(f"{api}/importance?method=permutation&wait=600"),
        client=lambda: client.importances(shape, "permutation"),
        command=command("importance", shape, "--method", "permutation"),
        pages=get(f"{page}/importance?method=permutation"),
    )
    time_job(
        "draw",
        http=get(f"{api}/tree?format=svg&max_depth=4"),
        client=lambda: client.draw(shape, f"{out}.svg", max_depth=4),
        command=command("draw", shape, f"{out}.svg", "--depth", 4),
    )
    time_job(
        "export to ONNX",
        http=get(f"{api}/export?format=onnx"),
        client=lambda: client.export_model(shape, f"{out}.onnx"),
        command=command("export", shape, f"{out}.onnx"),
    )


def time_lists(callers: Callers) -> None:
    file = dumps(DecisionTreeClassifier().fit([[0], [1]], [0, 1]).model_)
    for count in range(N_MODELS):
        callers.post(f"/v1/models/import?name=many-{count // 10}", content=file)()
    get, client, last = callers.get, callers.client, N_MODELS - 100
    callers.time_job(
        "list the first 100",
        http=get("/v1/models"),
        client=lambda: client.models(limit=100),
        command=callers.command("list", "--limit", 100),
        pages=get("/models"),
    )
    callers.time_job(
        "list the last 100",
        http=get(f"/v1/models?offset={last}"),
        client=lambda: client.models(limit=100, offset=last),
    )
    callers.time_job("list all", http=get(f"/v1/models?limit={N_MODELS}"), client=client.models)


def measure(chosen_shapes: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as (url, server):
        callers = Callers(url, Path(folder), server)
        for shape in chosen_shapes:
            heading(shape, *INTERFACES, "server's peak extra MB")
            if shape == "many":
                time_lists(callers)
            else:
                time_jobs(shape, callers)
