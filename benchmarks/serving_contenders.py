"""The servers that benchmarks.serving compares, each with a 100-tree forest trained on the same rows."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import joblib
import numpy as np
import polars as pl
import psutil
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.server import free_port, running, serve
from benchmarks.tables import Table

Tables = dict[str, Table]  # "numbers" is sent as arrays, and "text" as row objects


class Contender(NamedTuple):
    name: str
    process: psutil.Process
    url: str  # with {} for the table's name
    body: Callable[[str, pl.DataFrame], Any]
    predictions: Callable[[Any], list[int]]


def _table_body(name: str, rows: pl.DataFrame) -> Any:
    return {"rows": rows.to_dicts()} if name == "text" else {"columns": rows.columns, "data": rows.rows()}


def _forest() -> RandomForestClassifier:
    return RandomForestClassifier(100, random_state=0)


def train(client: httpx.Client, name: str, wait: int, **params: Any) -> Any:
    request = {
        "name": name,
        "dataset_id": name,
        "target": "y",
        "algorithm": "random_forest",
        "params": params,
    }
    return (
        client.post("/v1/models", params={"wait": wait}, json=request | {"holdout": None})
        .raise_for_status()
        .json()
    )


def upload(client: httpx.Client, name: str, table: Table) -> None:
    content = table.frame.with_columns(y=table.target).write_csv()
    client.post("/v1/datasets", params={"name": name}, content=content).raise_for_status()


@contextmanager
def namu(folder: Path, tables: Tables, core: int) -> Iterator[Contender]:
    """With its defaults: guards, metrics and an access log."""
    with serve(folder, core) as (url, process):
        with httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
            for name, table in tables.items():
                upload(client, name, table)
                assert train(client, name, wait=600)["status"] == "ready"
        yield Contender(
            "Namu", process, url + "/v1/models/{}/predict", _table_body, lambda reply: reply["predictions"]
        )


@contextmanager
def onnx_runtime(folder: Path, tables: Tables, core: int) -> Iterator[Contender]:
    for name, table in tables.items():
        values = table.as_numbers().astype(np.float32)
        model = to_onnx(_forest().fit(values, table.target), values[:1], options={"zipmap": False})
        (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
    codes = {
        column.name: {level: code for code, level in enumerate(column.unique().sort(), 1)}
        if column.dtype == pl.String
        else None
        for column in tables["text"].frame
    }
    (folder / "codes.json").write_text(json.dumps(codes))
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "benchmarks.serving_onnx:create_app", "--factory"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--no-access-log", "--log-level", "warning"]
    with running(command, port, "/openapi.json", core, MODEL_FOLDER=str(folder)) as (url, process):
        name = "FastAPI + ONNX Runtime"
        yield Contender(name, process, url + "/{}", _table_body, lambda reply: reply["predictions"])


@contextmanager
def mlserver(folder: Path, tables: Tables, core: int, venv: Path) -> Iterator[list[Contender]]:
    """One process, with metrics, tracing and gzip off; each model without adaptive batching, and with it."""
    folder = folder / "mlserver"
    for name, table in tables.items():
        levels = make_column_transformer((OrdinalEncoder(), table.categories()), remainder="passthrough")
        if table.categories():
            model = make_pipeline(levels, _forest()).fit(table.frame.to_pandas(), table.target)
        else:
            model = _forest().fit(table.as_numbers(), table.target)
        for suffix, batching in (("", {}), ("-batching", {"max_batch_size": 16, "max_batch_time": 0.002})):
            (home := folder / f"{name}{suffix}").mkdir(parents=True)
            joblib.dump(model, home / "model.joblib")
            settings = {"name": home.name, "implementation": "mlserver_sklearn.SKLearnModel", **batching}
            (home / "model-settings.json").write_text(
                json.dumps(settings | {"parameters": {"uri": "model.joblib"}})
            )
    port = free_port()
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "parallel_workers": 0}
    settings |= {"debug": False, "gzip_enabled": False, "metrics_endpoint": None, "tracing_server": None}
    settings |= {"metrics_dir": str(folder / "metrics"), "environments_dir": str(folder / "environments")}
    (folder / "settings.json").write_text(json.dumps(settings))
    command = [str(venv / "bin" / "mlserver"), "start", str(folder)]
    with running(command, port, "/v2/models/text-batching/ready", core) as (url, process):
        yield [
            Contender(name, process, f"{url}/v2/models/{{}}{suffix}/infer", _tensors, _classes)
            for name, suffix in (("MLServer", ""), ("MLServer, batching", "-batching"))
        ]


def _tensors(name: str, rows: pl.DataFrame) -> Any:
    outputs = [{"name": "predict_proba"}]
    if name != "text":
        values = rows.to_numpy()
        tensor = {"name": "X", "shape": values.shape, "datatype": "FP64", "data": values.ravel().tolist()}
        return {"inputs": [tensor], "outputs": outputs}
    text = {"datatype": "BYTES", "parameters": {"content_type": "str"}}
    inputs = [
        {"name": column.name, "shape": [len(rows), 1], "data": column.to_list()}
        | (text if column.dtype == pl.String else {"datatype": "FP64"})
        for column in rows
    ]
    return {"inputs": inputs, "outputs": outputs, "parameters": {"content_type": "pd"}}


def _classes(reply: Any) -> list[int]:
    return list(np.reshape(reply["outputs"][0]["data"], (-1, 2)).argmax(axis=1))
