"""Predict and evaluate, and the cache behind them."""

import gc
import json
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sqlalchemy import event

from app.models.service import delete_model, set_alias
from app.predictions import cache as caching
from app.predictions.cache import ModelCache
from app.storage.database import Database
from tests.databases import database_url
from tests.service.server import FLOWER, IRIS, eventually, expect, refusal, serving, warning_codes

TABLE = pd.read_csv(IRIS)
ROWS = TABLE.drop(columns="species").to_dict("records")


def post(api, model, route, **request):
    return api.post(f"/v1/models/{model['id']}/{route}", **request)


def test_the_reply(api, iris_tree):
    assert api.predict(iris_tree, [FLOWER]) == {
        "model": {key: iris_tree[key] for key in ("id", "name", "version")},
        "predictions": ["setosa"],
        "classes": ["setosa", "versicolor", "virginica"],
        "probabilities": [[1, 0, 0]],
        "intervals": None,
        "warnings": [],
    }


@pytest.mark.parametrize("algorithm", ["tree", "id3", "random_forest", "extra_trees", "logistic"])
def test_a_row_gets_the_same_answer_alone_and_in_any_batch(api, iris, algorithm):
    model = api.train(iris, "species", algorithm=algorithm)
    batch = api.predict(model, ROWS)
    from_file = expect(200, post(api, model, "predict", files={"file": IRIS.read_bytes()}))
    assert from_file["probabilities"] == batch["probabilities"]
    assert [api.predict(model, [row])["probabilities"][0] for row in ROWS[::10]] == batch["probabilities"][
        ::10
    ]
    assert batch["predictions"] == [batch["classes"][np.argmax(row)] for row in batch["probabilities"]]
    assert np.sum(batch["probabilities"], axis=1) == approx(1)


@pytest.mark.parametrize("algorithm", ["tree", "random_forest", "logistic"])
def test_an_empty_batch_gives_an_empty_reply(api, iris, algorithm):
    reply = api.predict(api.train(iris, "species", algorithm=algorithm), {"rows": []})
    assert (reply["predictions"], reply["probabilities"]) == ([], [])


def test_an_extra_column_is_passed_over_with_a_warning(api, iris_tree):
    reply = api.predict(iris_tree, [FLOWER | {"picker": "bee"}])
    assert reply["predictions"] == ["setosa"]
    assert "picker" in reply["warnings"][0]["message"]


def test_dates_and_booleans_are_read_as_in_training(api):
    table = "day,open,y\n13/01/2024,yes,a\n14/01/2024,no,b\n13/03/2024,yes,c\n14/03/2024,no,c\n"
    model = api.train(api.upload(table + "12/01/2024,no,b\n"), "y", holdout=None)
    assert [feature["type"] for feature in model["features"]] == ["datetime", "boolean"]
    rows = [{"day": "05/01/2024", "open": "YES"}, {"day": "01/05/2024", "open": "no"}]
    assert api.predict(model, rows)["predictions"] == ["a", "c"]


def test_a_regression_forests_interval_covers_new_rows(api):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, size=(4000, 3))
    table = pd.DataFrame(x, columns=list("abc")).assign(y=x[:, 0] + rng.normal(size=4000))
    model = api.train(api.upload(table[:3000].to_csv(index=False)), "y", algorithm="random_forest")
    fresh = table[3000:]
    reply = api.predict(model, fresh.drop(columns="y").to_dict("records"), interval=0.9)
    low, high = np.array(reply["intervals"]).T
    assert np.mean((low <= fresh["y"]) & (fresh["y"] <= high)) == approx(0.9, abs=0.04)
    assert (reply["classes"], reply["probabilities"]) == (None, None)


@pytest.mark.parametrize("coverage", ["0.9", "1", "nan"])
def test_an_interval_that_cannot_be_given_is_refused(api, iris_tree, coverage):
    reply = post(api, iris_tree, "predict", json=[FLOWER], params={"interval": coverage})
    assert "interval" in refusal(422, reply)["detail"]


@pytest.mark.parametrize("target", ["species", "petal_width"])
def test_evaluating_the_training_rows_gives_the_training_metrics(api, target):
    content = TABLE.assign(w=np.arange(150) % 4).to_csv(index=False)
    model = api.train(api.upload(content), target, weight="w", holdout=None, params={"max_depth": 2})
    weighted, plain = (
        expect(200, post(api, model, "evaluate", content=content, params={"weighted": weighted}))
        for weighted in (True, False)
    )
    metric = "log_loss" if target == "species" else "rmse"
    assert weighted[metric] == approx(model["metrics"]["train"][metric])
    assert plain[metric] != approx(weighted[metric])


def test_evaluate_leaves_out_unlabelled_rows_and_needs_the_target(api, iris_tree):
    rows = [FLOWER | {"species": "Setosa"}, FLOWER | {"species": None}]
    reply = expect(200, post(api, iris_tree, "evaluate", json=rows))
    assert reply["accuracy"] == 1
    assert "rows_without_target" in warning_codes(reply)
    assert "species" in refusal(422, post(api, iris_tree, "evaluate", json=[FLOWER]))["detail"]
    assert "weight" in refusal(422, post(api, iris_tree, "evaluate?weighted=true", json=rows))["detail"]


@pytest.mark.parametrize(
    ("body", "query", "named"),
    [
        ([FLOWER, FLOWER | {"petal_width": "wide"}], {}, ["Row 2", "'petal_width'", "'wide'"]),
        ([FLOWER | {"petal_width": True}], {}, ["Row 1", "'petal_width'", "'true'"]),
        ([{"sepal_length": 1, "sepal_width": 1, "petal_length": 1}], {}, ["'petal_width'"]),
        ({"columns": list(FLOWER), "data": [[1, 2, 3, 4], [1, 2, 3]]}, {}, ["Row 2", "'petal_width'"]),
        ({"rows": [FLOWER], "threshold": 0.5}, {}, ["'threshold'"]),
        ([FLOWER], {"treshold": 0.5}, ["'treshold'"]),
        ([FLOWER], {"threshold": 2}, ["'threshold'"]),
        ([FLOWER], {"threshold": 0.5}, ["two classes"]),
    ],
)
def test_bad_input_is_refused_alike_ahead_of_the_router_and_behind_it(api, iris_tree, body, query, named):
    api.predict(iris_tree, [FLOWER])  # loads the model
    ahead = refusal(422, post(api, iris_tree, "predict", json=body, params=query))
    behind = refusal(422, post(api, iris_tree, "predict", files={"file": json.dumps(body)}, params=query))
    assert ahead == behind
    assert [part for part in named if part not in ahead["detail"]] == []


def test_a_threshold_for_one_request(api):
    table = "x,y\n1,no\n1,no\n1,no\n1,yes\n2,yes\n"
    model = api.train(api.upload(table), "y", holdout=None)
    for query, expected in [
        ({}, "no"),
        ({"threshold": 0.25}, "yes"),
        ({"threshold": 0.26}, "no"),
        ({}, "no"),
    ]:
        assert api.predict(model, [{"x": 1}], **query)["predictions"] == [expected]
        assert expect(200, post(api, model, "predict", content="x\n1", params=query))["predictions"] == [
            expected
        ]


def test_moving_an_alias_under_load_fails_no_request_in_any_process(tmp_path):
    with serving(tmp_path, "--workers", "2", NAMU_JOB_WORKERS="1") as server, ThreadPoolExecutor(4) as pool:
        api, answers, is_over = server.api, [], threading.Event()
        for label in "123":
            api.train(api.upload(f"x,y\n1,v{label}\n2,other\n"), "y", name="busy", holdout=None)

        def ask(ref, n_rows=1):  # on a new connection, which either process may take
            return api.post(
                f"/v1/models/{ref}/predict", json=[{"x": 1}] * n_rows, headers={"Connection": "close"}
            )

        def keep_asking(n_rows):
            while not is_over.is_set():
                reply = expect(200, ask("busy", n_rows))
                answers.append((reply["model"]["version"], *set(reply["predictions"])))

        askers = [pool.submit(keep_asking, n_rows) for n_rows in (1, 1, 50, 6000)]
        try:
            for version in (1, 2, 3):
                expect(200, api.put(f"/v1/models/busy:{version}/aliases/production"))
                if version > 1:
                    expect(204, api.delete(f"/v1/models/busy:{version - 1}"))
                eventually(lambda: set(answers[-30:]) == {(version, f"v{version}")})  # noqa: B023
        finally:
            is_over.set()
        assert [asker.result() for asker in askers] == [None] * 4
        assert set(answers) == {(1, "v1"), (2, "v2"), (3, "v3")}
        eventually(lambda: {ask("busy:2").status_code for _ in range(20)} == {404})


def test_the_cache_needs_no_database_keeps_to_its_budget_and_drops_the_deleted(tmp_path, monkeypatch):
    with serving(tmp_path) as server:
        dataset = server.api.upload(IRIS)
        for name in "abcc":
            server.api.train(dataset, "species", name=name)

    with closing(Database(database_url(tmp_path))) as database:
        size = ModelCache(database, budget_bytes=1).get("a").n_bytes
        cache = ModelCache(database, budget_bytes=2 * size)
        first = cache.get("a")
        assert cache.get("a:1") is first
        for name in "bac":
            cache.get(name)
        transactions = []
        event.listen(database.engine, "begin", transactions.append)
        assert cache.get("a") is first
        assert (cache.peek("b"), transactions) == (None, [])

        set_alias(database, "b", "staging")
        cache.refresh()
        assert cache.peek("a") is cache.peek("a:1") is first

        held = weakref.ref(first.model)
        del first
        delete_model(database, "a:1", force=True)
        cache.refresh()
        gc.collect()
        assert (cache.peek("a"), held()) == (None, None)

        def replace_and_read(database, blob_id):  # between the look-up of "c" and its loading
            monkeypatch.undo()
            set_alias(database, "c:2", "production")
            delete_model(database, "c:1")
            return caching.read_blob(database, blob_id)

        monkeypatch.setattr(caching, "read_blob", replace_and_read)
        assert ModelCache(database, budget_bytes=size).get("c").identity["version"] == 2


def test_what_explaining_adds_to_a_model_counts_against_the_budget(tmp_path):
    with serving(tmp_path) as server:
        dataset = server.api.upload(IRIS)
        for name in "ab":
            server.api.train(dataset, "species", name=name)

    with closing(Database(database_url(tmp_path))) as database:
        cache = ModelCache(database, budget_bytes=2 * ModelCache(database, 1).get("a").n_bytes)
        cache.get("a")
        cache.refresh()
        explained = cache.get("b")
        cache.refresh()
        assert cache.peek("a")
        assert cache.peek("b").explainer
        cache.refresh()
        assert (cache.peek("a"), cache.peek("b")) == (None, explained)


def test_a_model_that_loads_during_a_refresh_is_remembered(tmp_path, monkeypatch):
    with serving(tmp_path) as server:
        server.api.train(server.api.upload(IRIS), "species", name="a")

    with closing(Database(database_url(tmp_path))) as database:
        cache, read_blob = ModelCache(database, budget_bytes=2**20), caching.read_blob
        monkeypatch.setattr(caching, "read_blob", lambda *blob: cache.refresh() or read_blob(*blob))
        served = cache.get("a")
        cache.refresh()
        assert cache.peek("a") is served
