"""Running exports where they are meant to run, on rows that are made to be awkward."""

import os
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import psycopg

from engine.data.encode import encode
from engine.model.trees import PRESENT, Trees
from engine.predict import Predictor

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def awkward_rows(model, frame, n_rows, seed=0):
    """Some of the rows, with gaps, unseen levels, and values on and just above the thresholds they meet."""
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame([frame.get_column(feature.name) for feature in model.features])
    frame = frame[rng.integers(len(frame), size=n_rows)]
    rows = frame.to_dicts()
    if isinstance(trees := model.body, Trees):
        leaves = Predictor(model).leaves(encode(frame, model.features).values)
        for row, ends in zip(rows, leaves.T, strict=True):
            node = rng.choice(ends)
            for _ in range(rng.integers(trees.depth[node] + 1)):
                node = trees.parent[node]
            feature, cut = model.features[trees.feature[node]], float(trees.threshold[node])
            if trees.n_children[node] and cut != PRESENT and feature.type == "number":
                row[feature.name] = float(rng.choice([cut, np.nextafter(cut, np.inf)]))
            elif trees.n_children[node] and cut != PRESENT and feature.type == "datetime":
                row[feature.name] = datetime(1970, 1, 1) + timedelta(microseconds=int(cut + rng.integers(2)))
    for row in rows[::3]:
        feature = model.features[rng.integers(len(model.features))]
        row[feature.name] = "never seen" if feature.type == "category" and rng.integers(2) else None
    dtypes = {"number": pl.Float64, "category": pl.String, "boolean": pl.Boolean, "datetime": pl.Datetime}
    return pl.DataFrame(rows, {feature.name: dtypes[feature.type] for feature in model.features})


def in_python(source, frame):
    """The predictions, and the probabilities or None."""
    module = {}
    exec(source, module)
    rows = frame.to_dicts()
    return list(map(module["predict"], rows)), module["CLASSES"] and list(map(module["predict_proba"], rows))


def in_onnx(data, frame):
    """The predictions, and the probabilities or None."""
    import onnxruntime

    def tensor(column):
        if column.dtype == pl.String:
            return np.array(column.fill_null("").to_list(), object)
        return column.alias("").to_physical().cast(pl.Float64).to_numpy()

    session = onnxruntime.InferenceSession(data)
    outputs = session.run(None, {column.name: tensor(column)[:, None] for column in frame})
    by_name = {spec.name: output for spec, output in zip(session.get_outputs(), outputs, strict=True)}
    return by_name["predict"][:, 0].tolist(), by_name.get("predict_proba")


def in_sqlite(expression, frame, types=None):
    frame = frame.with_columns(pl.col(pl.Datetime).cast(pl.String))
    with closing(sqlite3.connect(":memory:")) as connection:
        return _in_database(connection, "?", expression, frame, types)


def in_postgres(url, expression, frame, types=None):
    with psycopg.connect(url) as connection:
        return _in_database(connection, "%s", expression, frame, types)


def _in_database(connection, placeholder, expression, frame, types):
    usual = {
        pl.Float64: "DOUBLE PRECISION",
        pl.String: "TEXT",
        pl.Boolean: "BOOLEAN",
        pl.Datetime: "TIMESTAMP",
    }
    types = types or [usual[dtype.base_type()] for dtype in frame.dtypes]
    names = ['"' + name.replace('"', '""') + '"' for name in frame.columns]
    columns = ", ".join(f"{name} {kind}" for name, kind in zip(names, types, strict=True))
    cursor = connection.cursor()
    cursor.execute(f"CREATE TEMPORARY TABLE sample (row_number_ INTEGER, {columns})")
    insert = f"INSERT INTO sample VALUES ({', '.join([placeholder] * (len(names) + 1))})"
    cursor.executemany(insert, [(number, *row) for number, row in enumerate(frame.rows())])
    # Inside a subquery, as users will need some of SQLite's parser stack for themselves.
    query = f"SELECT * FROM (SELECT row_number_, {expression} AS answer FROM sample) AS answered"
    return [answer for _, answer in sorted(cursor.execute(query).fetchall())]
