"""Starting, training and searching through HTTP, beside scikit-learn in process: python -m benchmarks.service

Our times run from the request to the stored model with its metrics. Theirs are the fit alone.
"""

import os
import tempfile
import time
from pathlib import Path
from typing import Any

import httpx
import polars as pl
from scipy.stats import randint, uniform
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, train_test_split
from sklearn.tree import DecisionTreeClassifier

from benchmarks.peers import pair
from benchmarks.server import serve
from benchmarks.tables import Table, data_file, made_up
from benchmarks.timing import duration, heading, race, ratio, row, wanted

GRID = {
    "min_impurity_decrease": [step / 10_000 for step in range(1, 10)],
    "max_depth": list(range(5, 20)),
    "min_samples_split": list(range(2, 100, 10)),
}
WHOLE_RANGES = {"max_depth": (20, 50), "min_samples_split": (2, 25), "min_samples_leaf": (1, 25)}


def post(client: httpx.Client, path: str, **request: Any) -> Any:
    reply = client.post(path, params={"wait": 300}, json=request).raise_for_status().json()
    assert reply["status"] == "ready", reply
    return reply


def upload(client: httpx.Client, csv: bytes) -> str:
    return str(client.post("/v1/datasets", content=csv).raise_for_status().json()["id"])


def time_start(folder: Path) -> None:
    heading("start", "until ready")
    for name in ("first, compiling the kernels", "later"):
        started = time.perf_counter()
        with serve(folder, NUMBA_CACHE_DIR=str(folder / "kernels")):
            row(name, f"{time.perf_counter() - started:.1f} s")


def time_training(client: httpx.Client, table: Table, algorithm: str, kind: str) -> None:
    dataset = upload(client, table.frame.with_columns(y=table.target).write_csv().encode())
    values, theirs = table.as_numbers(), pair(kind, table.regression)[1]
    namu, sklearn = race(
        namu=lambda: post(
            client, "/v1/models", dataset_id=dataset, target="y", algorithm=algorithm, holdout=None
        ),
        sklearn=lambda: theirs.fit(values, table.target),
    ).values()
    row(f"{algorithm}, {table.name}", duration(namu), duration(sklearn), ratio(sklearn, namu), "")


def time_search(client: httpx.Client, name: str, theirs: Any, **search: Any) -> None:
    frame, dataset = pl.read_csv(data_file("wine")), upload(client, data_file("wine").read_bytes())
    values, _, target, _ = train_test_split(
        frame.drop("class").to_numpy(), frame["class"].to_numpy(), test_size=0.2, random_state=42
    )
    rows = {
        "holdout": {"test_size": 0.2, "stratify": False, "seed": 42},
        "cv": {"folds": 5, "shuffle": False},
    }
    namu, sklearn = race(
        namu=lambda: post(client, "/v1/searches", dataset_id=dataset, target="class", **rows, **search),
        sklearn=lambda: theirs.fit(values, target),
    ).values()
    best = f"{namu.result['best_score']:.4f} / {theirs.best_score_:.4f}"
    row(name, duration(namu), duration(sklearn), ratio(sklearn, namu), best)


def time_searches(client: httpx.Client) -> None:
    tree = DecisionTreeClassifier(random_state=42)
    time_search(
        client,
        "wine grid, 1,350 candidates",
        GridSearchCV(tree, GRID, n_jobs=-1),
        strategy="grid",
        space=GRID,
    )
    ours: dict[str, Any] = {name: {"randint": ends} for name, ends in WHOLE_RANGES.items()}
    theirs = {name: randint(*ends) for name, ends in WHOLE_RANGES.items()}
    ours["min_impurity_decrease"], theirs["min_impurity_decrease"] = (
        {"uniform": [0.0001, 0.0011]},
        uniform(0.0001, 0.001),
    )
    peer = RandomizedSearchCV(tree, theirs, n_iter=100, n_jobs=-1, random_state=42)
    time_search(client, "wine random search, 100 draws", peer, strategy="random", n_iter=100, space=ours)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if wanted("start"):
            time_start(Path(folder))
        with (
            serve(Path(folder)) as (url, _),
            httpx.Client(base_url=url, timeout=600, trust_env=False) as client,
        ):
            heading("job", "Namu over HTTP", "scikit-learn", "ratio", "best score, Namu / scikit-learn")
            if wanted("tree"):
                for regression in (False, True):
                    time_training(client, made_up(100_000, regression), "tree", "DecisionTree")
            if wanted("forest"):
                time_training(client, made_up(100_000, False), "random_forest", "RandomForest")
            if wanted("search") and "NAMU_TEST_DATA" in os.environ:
                time_searches(client)
