"""Clients that write to a server at random, and a record of what it acknowledged, to hold it to."""

import io
import random
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import httpx
import numpy as np
import polars as pl

# The largest is stored in several chunks.
UPLOAD_ROWS = (100, 100, 20_000, 300_000)
RECIPES: dict[str, dict[str, Any]] = {
    "tree": {"algorithm": "tree"},
    "forest": {"algorithm": "random_forest", "params": {"n_estimators": 40}},
    "logistic": {"algorithm": "logistic", "cv": {"folds": 3}},
}
MOST_UNFINISHED = 3
MOST_DATASETS = 12


def table(seed: int, n_rows: int) -> pl.DataFrame:
    values = np.random.default_rng(seed).random((n_rows, 4))
    return pl.DataFrame(values, schema=list("abcd")).with_columns(
        y=pl.col("a") + pl.col("b") > 2 * pl.col("c")
    )


def reply(response: httpx.Response) -> Any:
    assert response.is_success, f"{response.request.method} {response.url}: {response.text}"
    return response.json() if response.content else None


@dataclass
class Ledger:
    """A write that got no reply may or may not have happened, but never in part."""

    acknowledged: Counter[str] = field(default_factory=Counter)
    datasets: set[str] = field(default_factory=set)
    deleted: set[str] = field(default_factory=set)
    versions: dict[str, tuple[str, int]] = field(default_factory=dict)
    alias_may_be: set[int] = field(default_factory=lambda: {1})
    n_trainings_sent: int = 0
    _answers: dict[str, list[list[float]]] = field(default_factory=dict)

    def begin(self, api: httpx.Client) -> None:
        """Trains each recipe undisturbed, as it must give that same model however often it is cut off."""
        _upload(api, "training", table(0, 10_000))
        for name in (*RECIPES, "tree", "tree"):
            model = self._train(api, name, wait=600)
            self._answers[name] = _answer(api, model["id"])

    def upload(self, api: httpx.Client, rng: random.Random) -> None:
        if len(self.datasets) >= MOST_DATASETS:
            doomed = rng.choice(sorted(self.datasets))
            self.datasets.remove(doomed)
            reply(api.delete(f"/v1/datasets/{doomed}"))
            self.deleted.add(doomed)
            self.acknowledged["deletions"] += 1
        seed, n_rows = rng.getrandbits(32), rng.choice(UPLOAD_ROWS)
        self.datasets.add(_upload(api, f"{seed} {n_rows}", table(seed, n_rows)))
        self.acknowledged["uploads"] += 1

    def train(self, api: httpx.Client, rng: random.Random) -> None:
        if len(_unfinished(api)) < MOST_UNFINISHED:
            self._train(api, rng.choice(list(RECIPES)), wait=rng.choice([0, 0.2]))
        else:
            time.sleep(0.05)

    def move_alias(self, api: httpx.Client, rng: random.Random) -> None:
        version = rng.choice([1, 2, 3])
        self.alias_may_be.add(version)
        reply(api.put(f"/v1/models/tree:{version}/aliases/production"))
        self.alias_may_be = {version}
        self.acknowledged["alias moves"] += 1
        time.sleep(rng.uniform(0, 0.02))

    def check_writes(self, api: httpx.Client) -> None:
        stored = {dataset["id"]: dataset["name"] for dataset in _all(api, "datasets")}
        assert not (lost := self.datasets - stored.keys()), f"Lost datasets: {lost}"
        assert not (back := self.deleted & stored.keys()), f"Deleted datasets are back: {back}"
        self.datasets = {key for key, name in stored.items() if name != "training"}
        for key in self.datasets:
            seed, n_rows = map(int, stored[key].split())
            last = reply(api.get(f"/v1/datasets/{key}/rows", params={"offset": n_rows - 1}))["items"]
            assert last == table(seed, n_rows).tail(1).to_dicts(), f"Dataset {key} has changed"

        models = {model["id"]: (model["name"], model["version"]) for model in _all(api, "models")}
        assert self.versions.items() <= models.items(), (
            f"Lost models: {self.versions.items() - models.items()}"
        )
        assert len(models) <= self.n_trainings_sent, "A request made two models"
        version = reply(api.get("/v1/models/tree"))["version"]
        assert version in self.alias_may_be, f"The alias is on {version}, not on {self.alias_may_be}"
        self.alias_may_be = {version}

    def check_jobs(self, api: httpx.Client, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while stuck := _unfinished(api):
            assert time.monotonic() < deadline, f"Stuck jobs: {stuck}"
            time.sleep(0.1)
        for model in _all(api, "models"):
            assert model["status"] == "ready", f"Model {model['id']}: {model['error']}"
            assert _answer(api, model["id"]) == self._answers[model["name"]], f"Model {model['id']} differs"

    def _train(self, api: httpx.Client, name: str, wait: float) -> Any:
        request = {"name": name, "dataset_id": "training", "target": "y"} | RECIPES[name]
        self.n_trainings_sent += 1
        model = reply(api.post("/v1/models", json=request, params={"wait": wait}))
        self.versions[model["id"]] = name, model["version"]
        self.acknowledged["trainings"] += 1
        return model


def _upload(api: httpx.Client, name: str, frame: pl.DataFrame) -> str:
    frame.write_parquet(file := io.BytesIO(), compression="uncompressed")
    return str(reply(api.post("/v1/datasets", content=file.getvalue(), params={"name": name}))["id"])


def _all(api: httpx.Client, collection: str) -> Any:
    return reply(api.get(f"/v1/{collection}", params={"limit": 100_000}))["items"]


def _unfinished(api: httpx.Client) -> list[str]:
    return [model["id"] for model in _all(api, "models") if model["status"] in ("queued", "running")]


def _answer(api: httpx.Client, model_id: str) -> Any:
    rows = table(1, 50).drop("y").to_dicts()
    return reply(api.post(f"/v1/models/{model_id}/predict", json=rows))["probabilities"]
