"""A model's exports, `engine.load` and the client read a cell as the service does."""

from datetime import date, datetime, time
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import engine
from app.client import Client
from engine.errors import InputError
from tests.exported import in_onnx, in_postgres, in_python, in_sqlite
from tests.service.test_exchange import exported

DAYS = [date(2024, 1, day) for day in (1, 2, 3)]
MOMENTS = pd.to_datetime(["2024-01-01", "2024-01-01 09:30", "2024-01-01 09:30:00.25"], format="ISO8601")


@pytest.fixture
def client(api):
    with Client(str(api.base_url), on_warning=lambda _: None) as client:
        yield client


def trained(client, cells, **read):
    """A tree that gives p, q and r for the cells."""
    frame = pd.DataFrame({"x": cells, "y": list("pqr")[: len(cells)]})
    return client.train(pd.concat([frame] * 6), "y", holdout=None, read=read)


def loaded(client, model, folder):
    client.export_model(model, folder / "model.namu")
    return engine.load(folder / "model.namu")


@pytest.fixture(params=["sqlite", "postgres"])
def in_database(request):
    if request.param == "sqlite":
        return in_sqlite
    return partial(in_postgres, request.getfixturevalue("postgres_url"))


def answers(api, in_database, model, frame, sql_type):
    source, expression = (exported(api, model.json, format).decode() for format in ("python", "sql"))
    return [in_python(source, frame)[0], in_database(expression, frame, [sql_type])]


@pytest.mark.parametrize(
    ("levels", "cells", "sql_type"),
    [
        (["1.0", "2.0", "30.0"], [1.0, 2.0, 30.0], "DOUBLE PRECISION"),
        (["0.50", "1.00", "0.00"], [0.5, 1.0, 0.0], "DOUBLE PRECISION"),
        (["1.5", "2.5", "30"], [1.5, 2.5, 30.0], "NUMERIC(4, 2)"),
        (["0.00001", "1000000000000000", "007"], [1e-5, 1e15, 7.0], "DOUBLE PRECISION"),
        (["1.1", "1.10", "2.0"], ["1.1", " 1.10", "2"], "TEXT"),
        (["True", "False", None], [True, False, None], "BOOLEAN"),
        (["true", "false", None], ["True", "FALSE", None], "TEXT"),
        (list(map(str, DAYS)), [datetime(2024, 1, day) for day in (1, 2, 3)], "TIMESTAMP"),
        (MOMENTS, list(MOMENTS.to_pydatetime()), "TIMESTAMP"),
    ],
)
def test_levels_match_by_value(api, client, in_database, tmp_path, levels, cells, sql_type):
    model, frame = trained(client, pd.Categorical(levels)), pl.DataFrame({"x": cells})
    assert client.predict(model, frame)["prediction"].to_list() == list("pqr")
    assert loaded(client, model, tmp_path).predict(frame).tolist() == list("pqr")
    assert answers(api, in_database, model, frame, sql_type) == [list("pqr")] * 2


@pytest.mark.parametrize(
    ("cells", "sql_type"),
    [
        ([-200.0, 1.0, 9.0], "DOUBLE PRECISION"),
        ([np.inf, 9.0, 1.0], "DOUBLE PRECISION"),
        ([datetime(year, 1, 1) for year in (1900, 2020, 2024)], "TIMESTAMP"),
        (["gone", "1", "9"], "TEXT"),
        (["gone", "yes", "no"], "TEXT"),
    ],
)
def test_markers_are_missing(api, client, in_database, tmp_path, cells, sql_type):
    model = trained(client, cells, missing=["-200", "inf", "1900-01-01", "gone"])
    frame = pl.DataFrame({"x": [*cells, None]})
    assert client.predict(model, frame)["prediction"].to_list() == list("pqrp")
    assert loaded(client, model, tmp_path).predict(frame).tolist() == list("pqrp")
    assert answers(api, in_database, model, frame, sql_type) == [list("pqrp")] * 2
    if sql_type != "TEXT":
        assert in_onnx(exported(api, model.json, "onnx"), frame)[0] == list("pqrp")


@pytest.mark.parametrize(
    "cells",
    [
        ["yes", "no", None],
        ["2024-01-01", "2024-02-01T10:00:00", "2024-03-01"],
        ["1", "2.5", "?"],
        [" a", "b ", "e\u0301"],
        pd.Categorical([True, False, None]),
        pd.Categorical(DAYS),
        [time(1), time(2), time(13, 30)],
        pd.Categorical(MOMENTS),
        pd.Categorical(MOMENTS.tz_localize("Asia/Seoul")),
        MOMENTS,
    ],
)
def test_a_model_knows_its_training_frame_everywhere(api, client, tmp_path, cells):
    model, frame = trained(client, cells), pd.DataFrame({"x": cells})
    rows, module = frame.to_dict("records"), {}
    exec(exported(api, model.json, "python"), module)
    assert client.predict(model, frame)["prediction"].tolist() == list("pqr")
    assert [row["prediction"] for row in client.predict(model, rows)] == list("pqr")
    assert loaded(client, model, tmp_path).predict(frame).tolist() == list("pqr")
    assert list(map(module["predict"], rows)) == list("pqr")


def test_text_that_could_mean_two_numbers_is_refused():
    tree = engine.DecisionTreeClassifier().fit(pl.DataFrame({"x": [1, 2000]}), ["p", "q"])
    with pytest.raises(InputError, match="'1,234', but was trained as number"):
        tree.predict(pl.DataFrame({"x": ["1,234"]}))
