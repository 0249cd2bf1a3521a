"""Writes the stored files of a format version: python -m tests.formats.make FOLDER

A released version's folder never changes again.
"""

import gzip
import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from tests.service.server import expect, serving

SMALL = {"max_depth": 4}
REQUESTS = {
    "tree": {"target": "kind", "params": SMALL, "cv": {"folds": 2}},
    "tree_median": {"target": "amount", "params": SMALL | {"criterion": "absolute_error"}},
    "id3": {"target": "kind", "algorithm": "id3", "params": SMALL},
    "random_forest": {
        "target": "amount",
        "algorithm": "random_forest",
        "params": SMALL | {"n_estimators": 5},
    },
    "extra_trees": {"target": "kind", "algorithm": "extra_trees", "params": SMALL | {"n_estimators": 5}},
    "gradient_boosting": {"target": "kind", "algorithm": "gradient_boosting", "params": {"max_iter": 3}},
    "boosting_threshold": {
        "target": "late",
        "algorithm": "gradient_boosting",
        "params": {"max_iter": 5},
        "threshold": 0.4,
    },
    "boosting_poisson": {
        "target": "amount",
        "algorithm": "gradient_boosting",
        "params": {"max_iter": 5, "loss": "poisson"},
    },
    "logistic": {"target": "kind", "algorithm": "logistic"},
}
FEATURES = ["size", "tree", "flag", "day"]


def made_up_rows(n_rows):
    rng = np.random.default_rng(0)
    for _ in range(n_rows):
        size, tree, flag, day = (
            round(rng.normal(), 2),
            rng.integers(4),
            rng.random() < 0.5,
            rng.integers(1, 29),
        )
        signal = size + tree / 2 + flag + day / 14 + rng.normal(0, 0.3)
        values = [size, ["ash", "elm", "oak", "소나무"][tree], bool(flag), f"2024-02-{day:02}"]
        row = {
            name: None if rng.random() < 0.1 else value for name, value in zip(FEATURES, values, strict=True)
        }
        yield row | {
            "kind": "abc"[np.digitize(signal, [1.5, 3])],
            "late": bool(signal > 2.5),
            "amount": round(abs(signal), 1),
        }


def answers(api, ref, rows):
    query = {"interval": 0.8} if ref.startswith("random_forest") else {}
    reply = api.predict({"id": ref}, rows, **query)
    return {name: reply[name] for name in ("predictions", "probabilities", "intervals")}


def make(folder):
    rows = list(made_up_rows(160))
    asked = [{name: row[name] for name in FEATURES} for row in rows[:12]] + [{"tree": "fir"}]
    with tempfile.TemporaryDirectory() as scratch:
        with serving(Path(scratch)) as server:
            api = server.api
            dataset = api.upload(json.dumps(rows), name="made up")
            for name, request in REQUESTS.items():
                api.train(dataset, name=name, features=FEATURES, **request)
                (folder / f"{name}.namu").write_bytes(
                    api.get(f"/v1/models/{name}/export?format=namu").content
                )
            api.search(dataset, "kind", name="tree", features=FEATURES, space={"max_depth": [1, 2]})
            expect(200, api.put("/v1/models/tree:2/aliases/staging"))
            paths = [
                "datasets/made up/rows?limit=3",
                "searches/tree",
                "searches/tree/results",
                "models/tree@staging",
            ]
            expected = {
                "rows": asked,
                "answers": {name: answers(api, name, asked) for name in REQUESTS},
                "replies": {path: expect(200, api.get(f"/v1/{path}")) for path in paths},
            }
        with closing(sqlite3.connect(Path(scratch) / "namu.db")) as database:
            (folder / "database.sqlite.gz").write_bytes(gzip.compress(database.serialize(), mtime=0))
    (folder / "expected.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    make(Path(sys.argv[1]))
