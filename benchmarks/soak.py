"""A mixed load on loopback, watched for errors and for growing memory: python -m benchmarks.soak [SECONDS]

Each chore runs on a thread of its own and checks what it gets back. The exit status is 1 if any failed.
"""

import itertools
import secrets
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import polars as pl
import psutil

from benchmarks.server import serve
from benchmarks.timing import heading, row
from engine.params import PARAMS

N_PERIODS = 10
LIVE = "/v1/models/live"


def made_up(n_rows: int, seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, n_rows))
    colour = rng.choice(["red", "green", "blue"], n_rows)
    score = a + b * (colour == "red") + rng.normal(scale=0.3, size=n_rows)
    return pl.DataFrame({"a": a, "b": b, "c": c, "colour": colour, "y": np.where(score > 0, "yes", "no")})


BATCH = made_up(2000, seed=1).drop("y")
# So far on one side that every version of the live model agrees.
SURE_YES: dict[str, Any] = {"a": 2.5, "b": 1.0, "c": 0.0, "colour": "red"}


def upload(api: httpx.Client, seed: int) -> str:
    return str(api.post("/v1/datasets", content=made_up(5000, seed).write_csv()).json()["id"])


def train(api: httpx.Client, dataset: str, route: str = "models", **request: Any) -> Any:
    reply = api.post(f"/v1/{route}?wait=300", json={"dataset_id": dataset, "target": "y"} | request).json()
    assert reply["status"] == "ready", reply
    return reply


def train_use_and_delete(api: httpx.Client, turn: int) -> None:
    dataset = upload(api, seed=turn)
    model = train(api, dataset, name="passing", algorithm=list(PARAMS)[turn % len(PARAMS)])
    path = f"/v1/models/{model['id']}"
    api.post(f"{path}/predict", json=[SURE_YES])
    api.get(f"{path}/export?format=namu")
    api.delete(f"{path}?force=true")
    search = train(api, dataset, "searches", name="passing", space={"max_depth": [2, 4, 6]})
    api.delete(f"/v1/searches/{search['id']}")
    api.delete(f"/v1/models/{search['model_id']}?force=true")
    api.delete(f"/v1/datasets/{dataset}")


def move_alias(api: httpx.Client, turn: int) -> None:
    api.put(f"{LIVE}:{turn % 2 + 1}/aliases/production")


def predict_row(api: httpx.Client, _: int) -> None:
    assert api.post(f"{LIVE}/predict", json=[SURE_YES]).json()["predictions"] == ["yes"]


def predict_batch(api: httpx.Client, turn: int) -> None:
    accept = ("application/json", "text/csv", "application/vnd.apache.parquet")[turn % 3]
    reply = api.post(f"{LIVE}/predict", content=BATCH.write_csv(), headers={"Accept": accept})
    assert reply.headers["content-type"].startswith(accept)


def predict_by_protocols(api: httpx.Client, _: int) -> None:
    inputs = [
        {"name": name, "shape": [1], "datatype": "BYTES" if name == "colour" else "FP64", "data": [value]}
        for name, value in SURE_YES.items()
    ]
    assert api.post("/v2/models/live/infer", json={"inputs": inputs}).json()["outputs"][0]["data"] == ["yes"]
    reply = api.post(f"{LIVE}/invocations", json={"dataframe_records": [SURE_YES]})
    assert reply.json()["predictions"] == ["yes"]


def explain(api: httpx.Client, turn: int) -> None:
    for item in api.post(f"{LIVE}/explain", json=BATCH.slice(turn % 1000, 5).to_dicts()).json()["items"]:
        assert abs(item["base_value"] + sum(item["contributions"].values()) - item["output"]) < 1e-9
    in_turn = (
        "rules",
        "importance?method=permutation",
        "partial-dependence?feature=a",
        "tree/nodes/0/splits",
    )
    api.get(f"{LIVE}/{in_turn[turn % len(in_turn)]}")


def draw(api: httpx.Client, turn: int) -> None:
    image = ("svg", "png")[turn % 2]
    api.get(f"{LIVE}/tree?format={image}&max_depth={turn % 3 + 2}&index={turn % 20}")
    api.get(f"{LIVE}/importance?format={image}")


def browse(api: httpx.Client, _: int) -> None:
    for path in ("/", "/datasets", "/models", "/models/live", "/searches", "/v1/models", "/metrics"):
        api.get(path)


# Each with its pause in seconds, so that the quick ones leave the others some of the machine.
CHORES: dict[Callable[[httpx.Client, int], None], float] = {
    train_use_and_delete: 0.2,
    move_alias: 0.2,
    predict_row: 0.002,
    predict_batch: 0.1,
    predict_by_protocols: 0.01,
    explain: 0.2,
    draw: 0.5,
    browse: 0.2,
}


def connect(url: str, key: str, requests: list[int]) -> httpx.Client:
    def check(reply: httpx.Response) -> None:
        requests[0] += 1
        assert reply.is_success, f"{reply.status_code} from {reply.request.method}: {reply.read()[:200]!r}"

    headers = {"Authorization": f"Bearer {key}"}
    hooks = {"response": [check]}
    return httpx.Client(base_url=url, headers=headers, timeout=600, event_hooks=hooks, trust_env=False)


def repeat(chore: Any, url: str, key: str, until: float) -> tuple[int, Counter[str]]:
    """How many requests were answered, and the errors."""
    requests, errors = [0], Counter[str]()
    with connect(url, key, requests) as api:
        for turn in itertools.takewhile(lambda _: time.monotonic() < until, itertools.count()):
            try:
                chore(api, turn)
            except Exception as error:
                errors[repr(error)] += 1
            time.sleep(CHORES[chore])
    return requests[0], errors


def watch_memory(server: psutil.Process, seconds: float) -> list[dict[int, float]]:
    """For each period, the median resident megabytes of each process that lived in it."""
    started, periods = time.monotonic(), []
    for period in range(1, N_PERIODS + 1):
        samples = defaultdict(list)
        while not samples or time.monotonic() < started + seconds * period / N_PERIODS:
            for process in (server, *server.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    samples[process.pid].append(process.memory_info().rss / 2**20)
            time.sleep(0.25)
        periods.append({pid: statistics.median(sizes) for pid, sizes in samples.items()})
    return periods


def main(seconds: float = 600) -> None:
    key = secrets.token_hex()
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(Path(folder), NAMU_API_KEY=key, NAMU_LOG_LEVEL="warning") as (url, server),
        connect(url, key, [0]) as api,
        ThreadPoolExecutor(len(CHORES)) as pool,
    ):
        dataset = upload(api, seed=0)
        for depth in (6, 8):
            train(api, dataset, name="live", algorithm="random_forest", params={"max_depth": depth})
        until = time.monotonic() + seconds
        running = {chore.__name__: pool.submit(repeat, chore, url, key, until) for chore in CHORES}
        periods = watch_memory(server, seconds)
        outcomes = {name: future.result() for name, future in running.items()}
        database_mb = sum(file.stat().st_size for file in Path(folder).iterdir()) / 2**20

    heading("chore", "requests", "errors")
    for name, (n_requests, errors) in outcomes.items():
        row(name.replace("_", " "), f"{n_requests:,}", errors.total())
    pids = list(dict.fromkeys(pid for period in periods for pid in period))
    heading("until", "server, MB", *(f"child {number}" for number in range(1, len(pids))))
    for number, period in enumerate(periods, 1):
        row(
            f"{seconds * number / N_PERIODS:.0f} s",
            *(f"{period[p]:.0f}" if p in period else "" for p in pids),
        )
    print(f"\nThe database ended at {database_mb:.1f} MB.")
    for name, (_, errors) in outcomes.items():
        for error, count in errors.most_common(5):
            print(f"{name}, {count:,} times: {error}")
    sys.exit(any(errors for _, errors in outcomes.values()))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
