"""ONNX, SQL and Python exports are run for real, and answer as the model does."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import onnx
import polars as pl
import psycopg
import pytest

import engine
from app.exchange import exporting, sql_file
from engine.data.cells import Markers
from engine.data.columns import Feature
from engine.data.encode import encode
from engine.errors import InputError
from engine.export import sql, sql_values
from engine.export.onnx import to_onnx
from engine.export.python import to_python
from engine.export.sql import to_sql
from engine.model.format import loads
from engine.predict import Predictor
from tests.engine.tables import mixed_frame, noisy_target
from tests.exported import awkward_rows, in_onnx, in_postgres, in_python, in_sqlite
from tests.pages import run_examples
from tests.service.server import expect
from tests.service.test_exchange import exported

WRITERS = {"onnx": to_onnx, "python": to_python, "sql": to_sql}


class Target:
    """Where an export runs."""

    def __init__(self, name, postgres_url):
        self.name, self.postgres_url = name, postgres_url
        self.format = name if name in WRITERS else "sql"

    def run(self, export, frame):
        if self.format != "sql":
            return {"onnx": in_onnx, "python": in_python}[self.name](export, frame)
        if self.name == "sqlite":
            return in_sqlite(export, frame), None
        return in_postgres(self.postgres_url, export, frame), None

    def check(self, model, frame):
        predictor = Predictor(model)
        outputs = predictor.outputs(encode(frame, model.features).values)
        self.compare(model, WRITERS[self.format](model), frame, predictor.predictions(outputs), outputs)

    def compare(self, model, export, frame, expected, expected_probabilities):
        """To the last bit, but for what went through an exponential."""
        predictions, probabilities = self.run(export, frame)
        link = model.boosting.link if model.boosting else None
        assert predictions == (pytest.approx(expected, rel=1e-14) if link == "log" else expected)
        if model.classes and self.format != "sql":
            slack = 1e-14 if link or model.algorithm == "logistic" else 0
            np.testing.assert_allclose(probabilities, expected_probabilities, rtol=slack, atol=slack)


@pytest.fixture(params=["onnx", "python", "sqlite", "postgres"])
def target(request):
    return Target(request.param, request.param == "postgres" and request.getfixturevalue("postgres_url"))


def every_kind_of_column(rng, n_rows):
    frame = mixed_frame(rng, n_rows)
    moments = rng.integers(-(10**15), 2 * 10**15, n_rows).astype("datetime64[us]")
    return frame.with_columns(
        pl.col("tied").cast(pl.Float64),
        moment=pl.Series(moments).scatter([1, 2], None),
        many=pl.Series(rng.integers(90, size=n_rows)).cast(pl.String),
    )


FEW = {"n_estimators": 6, "min_samples_leaf": 3}
MODELS = {
    "small tree": (engine.DecisionTreeClassifier(max_depth=4), 3),
    "large tree": (engine.DecisionTreeClassifier(), 5),
    "regression tree": (engine.DecisionTreeRegressor(), None),
    "lone leaf": (engine.DecisionTreeRegressor(min_impurity_decrease=1e9), None),
    "small id3": (engine.ID3Classifier(max_depth=1), 3),
    "large id3": (engine.ID3Classifier(), 3),
    "forest with ties": (engine.RandomForestClassifier(n_estimators=2), 2),
    "forest of many classes": (engine.RandomForestClassifier(**FEW), 12),
    "forest of one class": (engine.RandomForestClassifier(**FEW), 1),
    "extra trees": (engine.ExtraTreesRegressor(**FEW), None),
    "boosting": (engine.GradientBoostingClassifier(max_iter=5), 2),
    "boosting of many classes": (engine.GradientBoostingClassifier(max_iter=5, min_samples_leaf=60), 6),
    "boosted regression": (engine.GradientBoostingRegressor(max_iter=5), None),
    "boosted counts": (engine.GradientBoostingRegressor(max_iter=5, loss="poisson"), None),
    "logistic": (engine.LogisticRegression(), 2),
    "softmax": (engine.LogisticRegression(), 6),
}


@pytest.mark.parametrize("kind", MODELS)
def test_every_algorithm_on_every_kind_of_column(target, kind):
    estimator, n_classes = MODELS[kind]
    rng = np.random.default_rng(len(kind))
    frame = every_kind_of_column(rng, 500)
    y = noisy_target(rng, frame, "gini" if n_classes else "poisson", n_classes)
    model = estimator.fit(frame, y).model_
    rows = awkward_rows(model, frame, 200)
    target.check(model, rows)
    if n_classes == 2:
        for threshold in (0.0, 0.3, 0.5, 1.0):
            target.check(replace(model, threshold=threshold), rows)


REAL = [
    ("titanic.csv", "Survived", {"algorithm": "random_forest"}),
    ("titanic.csv", "Survived", {"algorithm": "logistic"}),
    ("adult-train.csv", "column_15", {"params": {"max_depth": 12}}),
    ("california_housing.csv", "median_house_value", {"params": {"max_depth": 10}}),
]


@pytest.fixture(scope="module", params=REAL, ids=lambda case: f"{case[0]}-{case[2].get('algorithm', 'tree')}")
def real(request, api, data_dir):
    file, column, options = request.param
    dataset = api.upload(data_dir / file)
    served = api.train(dataset, column, **options)
    model = loads(exported(api, served))
    rows = expect(200, api.get(f"/v1/datasets/{dataset['id']}/rows", params={"limit": 800}))["items"]
    rows = awkward_rows(model, pl.DataFrame(rows, infer_schema_length=None), 400)
    return served, model, rows, api.predict(served, rows.to_dicts())


def test_real_tables_against_the_service(api, target, real):
    served, model, rows, reply = real
    export = exported(api, served, target.format)
    export = export if target.format == "onnx" else export.decode()
    target.compare(model, export, rows, reply["predictions"], reply["probabilities"])


def test_sums_of_many_trees_keep_their_order(target):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"x": rng.normal(size=12)})
    model = engine.ExtraTreesRegressor(1100, max_depth=1).fit(frame, rng.normal(size=12)).model_
    target.check(model, frame)


@pytest.mark.parametrize("shape", ["chain", "bush"])
def test_deep_trees_meet_no_parsers_limit(target, shape):
    x = np.arange(1200.0 if shape == "chain" else 4096.0)
    frame = pl.DataFrame({"x": x})
    model = engine.DecisionTreeRegressor().fit(frame, x % 2 if shape == "chain" else x).model_
    assert model.trees.depth.max() == (1199 if shape == "chain" else 12)
    target.check(model, frame[::7])


@pytest.mark.parametrize("estimator", [engine.ID3Classifier(), engine.RandomForestClassifier(40)], ids=repr)
def test_users_text_stays_text(target, estimator):
    texts = [
        "it's",
        'say "hi"',
        "a\\",
        "'); DROP TABLE sample; --",
        '"""\nraise SystemExit',
        "{text} %s ?",
        "붓꽃",
    ]
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({name: rng.choice(texts, 80) for name in [*texts, "true", "one", "s0", "namu/0"]})
    model = estimator.fit(frame, rng.choice(texts, 80)).model_
    target.check(model, awkward_rows(model, frame, 60))


@pytest.mark.parametrize("n_others", [0, 600])
def test_a_level_is_found_in_any_case_and_spacing(target, n_others):
    levels = ["Male", "New York", "U.S.", "Été", "Київ", "Straße", "a", "A", "a+(b)", "x..", "9:30", "0.50"]
    levels += ["7", "na", "İzmir", "izmir", *(f"Level {each}" for each in range(n_others))]
    column = pl.DataFrame({"x": [*levels, None]})
    model = engine.DecisionTreeRegressor().fit(column, range(len(column))).model_
    found = ["mALE", " male\t", "MALE.", "new     york", "NEW\xa0YORK\r\n", "u.s", "ÉTÉ", "e\u0301te\u0301"]
    found += ["КИЇВ", "київ", "STRASSE", " A ", "A+(B)", "X..", "09:30:00", "0.5", " 7.0", "Na"]
    found += ["7\r", "\t0.5", "A\xa0", "İzmir", "İZMIR", "IZMIR"]
    found += ["LEVEL  599", "level 511"] * (n_others > 0)
    lost = ["male..", "ma le", "newyork", "a.", "x.", "x", "07", "Ete", ".", " ", ""]
    frame = pl.DataFrame({"x": [*found, *lost]})
    is_missing = np.isnan(encode(frame, model.features).values[:, 0])
    assert is_missing.tolist() == [False] * len(found) + [True] * len(lost)
    target.check(model, frame)


def test_a_marker_is_not_taken_for_a_level_that_it_resembles(api, target):
    served = api.train(api.upload("x,y\nna,1\nna,1\nb,2\nNA,3\nNA,3\n", missing="NA"), "y", holdout=None)
    model, rows = loads(exported(api, served)), pl.DataFrame({"x": ["NA", "na", "Na", "NA\t"]})
    assert api.predict(served, rows.to_dicts())["predictions"] == [3, 1, 1, 3]
    assert target.run(WRITERS[target.format](model), rows)[0] == [3, 1, 1, 3]


def test_a_large_models_sql_is_written_in_another_process(monkeypatch):
    model = engine.DecisionTreeClassifier().fit([[0], [1]], ["a", "b"]).model_
    monkeypatch.setattr(sql_file, "_NODES_WORTH_A_PROCESS", 1)
    monkeypatch.delattr(sql_file, "to_sql")
    assert sql_file.sql_file(model) == to_sql(model).encode()
    with pytest.raises(InputError, match="NUL"):
        sql_file.sql_file(replace(model, classes=("a", "b\0")))


@pytest.mark.parametrize("labels", [[False, True], [-3, 2**40], [0.1, 2.0]], ids=str)
def test_labels_keep_their_type(target, labels):
    frame = pl.DataFrame({"true": [1.0, 2.0]})
    target.check(engine.DecisionTreeClassifier().fit(frame, labels).model_, frame)


def test_sqlite_reads_every_literal_exactly():
    rng = np.random.default_rng(0)
    everywhere = rng.integers(2**63 - 2**52, size=5_000).view(np.float64)
    values = [*everywhere.tolist(), *rng.uniform(-100, 100, 30_000).round(6).tolist(), 5e-324, 0.0]
    with closing(sqlite3.connect(":memory:")) as connection:
        read = [connection.execute(f"SELECT {sql_values.number(value)}").fetchone()[0] for value in values]
    assert read == values


def test_sql_reads_columns_as_people_store_them():
    frame = pl.DataFrame({"n": [2.0, 10, None, 2, 2], "c": list("11131"), "b": [True] * 4 + [False]})
    expression = to_sql(engine.DecisionTreeRegressor().fit(frame, range(5)).model_)
    stored = pl.DataFrame({"n": ["2", "10", "", "2", "2"], "c": [1, 1, 1, 3, 1], "b": ["Yes"] * 4 + ["No"]})
    assert in_sqlite(expression, stored, ["TEXT", "REAL", "TEXT"]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("kind", ["number", "datetime"])
@pytest.mark.parametrize("target", ["sqlite", "postgres"], indirect=True)
def test_sql_takes_the_usual_words_for_a_gap(target, kind):
    gaps = pl.DataFrame({"x": ["NA", " n/a ", "?", "-", "NULL", "#DIV/0!", "\\N", "NaN", ""]})
    assert target.run(sql_values.reading(Feature("x", kind), Markers()), gaps)[0] == [None] * len(gaps)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_sql_reads_dates_in_any_iso_form(request, database):
    written = ["2024-02-29", "1900-03-01 00:01", "0001-01-01T23:59:58", "1969-12-31 23:59:59.25Z"]
    written += ["2024-01-01T09:00:00.000001+09:00", "2100-12-31 20:00:00-03:30", "2000-02-28 01:00:00+01"]
    moments = [datetime.fromisoformat(text) for text in written]
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    expected = [
        (each.replace(tzinfo=each.tzinfo or epoch.tzinfo) - epoch) / timedelta.resolution for each in moments
    ]
    reading, frame = sql_values.reading(Feature("at", "datetime"), Markers()), pl.DataFrame({"at": written})
    if database == "sqlite":
        assert in_sqlite(reading, frame) == expected
    else:
        assert in_postgres(request.getfixturevalue("postgres_url"), reading, frame) == expected


def test_postgres_neither_compiles_a_forest_nor_prepares_it_for_each_row(postgres_url):
    x = np.random.default_rng(0).random((300, 2))
    expression = to_sql(engine.RandomForestRegressor(10).fit(x[:, :1], x[:, 1]).model_)
    with psycopg.connect(postgres_url) as connection:
        query = f"EXPLAIN SELECT {expression} FROM generate_series(1, 50000) AS numbers (x0)"
        plan = "\n".join(line for (line,) in connection.execute(query))
    assert "JIT" not in plan
    assert re.search(r"Values Scan.*\n +SubPlan", plan)


def test_the_module_stands_alone_and_names_a_bad_value(api, iris_tree, tmp_path):
    (tmp_path / "iris.py").write_bytes(exported(api, iris_tree, "python"))
    row = "dict.fromkeys([name for name, _, _ in iris.FEATURES], 0.5)"
    cases = {
        row: "setosa",
        "{}": "lacks 'sepal_length'",
        f"{row} | dict(sepal_width='x')": "'sepal_width' holds",
    }
    for argument, message in cases.items():
        command = [sys.executable, "-ES", "-c", f"import iris; print(iris.predict({argument}))"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert message in (result.stdout or result.stderr.splitlines()[-1])


def test_an_onnx_file_is_valid_and_takes_an_empty_batch(api, iris_tree):
    data = exported(api, iris_tree, "onnx")
    onnx.checker.check_model(data, full_check=True)
    empty = pl.DataFrame(schema={feature["name"]: pl.Float64 for feature in iris_tree["features"]})
    assert in_onnx(data, empty)[0] == []
    levels = pl.DataFrame({"x": ["a", "b"]})
    data = to_onnx(engine.DecisionTreeClassifier().fit(levels, [0, 1]).model_)
    onnx.checker.check_model(data, full_check=True)
    assert in_onnx(data, levels.clear())[0] == []


def test_what_a_target_cannot_hold_is_refused(monkeypatch):
    def model_on(frame):
        return engine.LogisticRegression().fit(pl.DataFrame(frame), [0, 1]).model_

    with pytest.raises(InputError, match="cannot be named 'predict'"):
        to_onnx(model_on({"predict": [0, 1]}))
    with pytest.raises(InputError, match="NUL"):
        to_sql(model_on({"x": ["a\0", "b"]}))
    with pytest.raises(InputError, match="1,600 columns"):
        to_sql(model_on({f"x{each}": ["a", "a"] if each else ["a", "b"] for each in range(1600)}))
    monkeypatch.setattr("engine.export.onnx.MAX_DEPTH", 1)
    with pytest.raises(InputError, match="levels deep"):
        to_onnx(engine.DecisionTreeRegressor().fit([[0], [1], [2]], [0, 1, 2]).model_)
    monkeypatch.setattr(sql, "MAX_CHARACTERS", 10)
    with pytest.raises(InputError, match="too much to parse"):
        to_sql(model_on({"x": [0, 1]}))
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match="lacks the `onnx` package"):
        exporting._to_onnx(model_on({"x": [0, 1]}))


def test_the_page_on_exports_runs_as_it_stands(api, iris_tree, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    here = {
        "http://127.0.0.1:8000": str(api.base_url),
        "/iris/": f"/{iris_tree['id']}/",
        ': "iris"}': ': "copy"}',
    }
    run_examples("exports.md", tmp_path, here.items())
