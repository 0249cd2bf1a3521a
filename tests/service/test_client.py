"""The client against a real service."""

import base64
import csv
import json
import os
import re
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from app.client import Client, ConflictError, InvalidInputError, NamuWarning, NotFoundError, connection
from tests.service.server import FLOWER, IRIS, environment

FLOWERS = pd.read_csv(IRIS)


@pytest.fixture
def heard():
    """The codes of the service's warnings."""
    return []


@pytest.fixture
def client(api, heard):
    with Client(str(api.base_url), on_warning=lambda warning: heard.append(warning.code)) as client:
        yield client


@pytest.fixture
def tree(client, iris_tree):
    return client.get_model(iris_tree["id"])


def stored(api, dataset):
    """Each column's type and values, as the service holds them."""
    rows = api.get(f"/v1/datasets/{dataset.id}/rows").json()["items"]
    return {each["name"]: (each["type"], [row[each["name"]] for row in rows]) for each in dataset.columns}


def test_a_models_life(client, tmp_path):
    first = client.train(IRIS, "species", name="life 1", params={"max_depth": np.int64(1)}, cv=3)
    found = client.search(
        client.get_dataset(first.dataset_id), "species", {"max_depth": range(1, 4)}, name="life 1"
    )
    second = client.get_model(found.model_id)
    assert (first.ref, first.aliases, len(first.metrics["cv"]["scores"])) == ("life 1:1", ["production"], 3)
    assert client.candidates(found)[0]["params"] == found.best_params != {"max_depth": 1}
    assert client.evaluate("life 1", IRIS)["accuracy"] == pytest.approx(2 / 3)

    assert client.wait("life 1:2") == client.cancel("life 1:2") == second
    client.promote(second)
    assert client.evaluate("life 1", IRIS)["accuracy"] > 0.9
    assert client.evaluate(first, IRIS)["model"]["version"] == 1

    client.export_model("life 1", tmp_path / "copy.namu")
    copy = client.import_model(tmp_path / "copy.namu", "life 1")
    assert client.predict(copy, IRIS) == client.predict(second, IRIS)
    with pytest.raises(ConflictError, match="alias_in_use"):
        client.delete_model(second)
    client.delete_model(second, force=True)
    client.delete_search(found)
    assert [model.version for model in client.models("life 1")] == [3, 1]
    with pytest.raises(NotFoundError):
        client.get_search(found)


def test_a_refusal_carries_the_services_words_and_leaves_no_dataset(api, client):
    before = api.count("datasets")
    with pytest.raises(InvalidInputError, match="Close names: 'species'") as caught:
        client.train(IRIS, "specis")
    assert (caught.value.code, caught.value.status) == ("unknown_column", 422)
    with pytest.raises(InvalidInputError, match="max_depth"):
        client.train(IRIS, "species", max_depth=3)
    with pytest.raises(InvalidInputError, match="give its column's name"):
        client.train(FLOWERS.drop(columns="species"), FLOWERS["species"])
    assert api.count("datasets") == before


@pytest.mark.parametrize("table", [FLOWERS.head(1), [FLOWER | {"species": "setosa"}]])
def test_a_warning_points_at_the_callers_line(api, tree, table):
    with Client(str(api.base_url)) as client, pytest.warns(NamuWarning, match="species") as caught:
        client.predict(tree, table)
    assert [(each.message.code, each.filename) for each in caught] == [("extra_columns", __file__)]


def test_lists_are_fetched_a_page_at_a_time(client, monkeypatch):
    newest = [client.upload([{"n": n}]).id for n in range(5)][::-1]
    whole = client.datasets()
    monkeypatch.setattr(connection, "PAGE_SIZE", 2)
    assert [each.id for each in client.datasets(limit=3, offset=1)] == newest[1:4]
    assert client.datasets(offset=len(whole) - 5) == whole[-5:]


SEOUL = pd.to_datetime(["2024-01-31 09:00", None, "2024-02-01 09:00"]).tz_localize("Asia/Seoul")
DAYS = ("datetime", ["2024-01-31T00:00:00", None, "2024-02-01T00:00:00"])
PANDAS_COLUMNS = {
    "float": ([0.1, np.nan, 2], ("number", [0.1, None, 2])),
    "half": (np.array([0.5, np.nan, 2], np.float16), ("number", [0.5, None, 2])),
    "nullable": (pd.array([2**53 + 1, None, 2], "Int64"), ("number", [2**53 + 1, None, 2])),
    "arrow": (pd.array([1, None, 2], "int32[pyarrow]"), ("number", [1, None, 2])),
    "sparse": (pd.arrays.SparseArray([1, 0, 2]), ("number", [1, 0, 2])),
    "decimal": ([Decimal("1.234"), None, Decimal(2)], ("number", [1.234, None, 2])),
    "mixed": ([1, "?", np.float32(2.5)], ("number", [1, None, 2.5])),
    "written": (["29.85", " ", "2"], ("number", [29.85, None, 2])),
    "duration": ([timedelta(minutes=1), None, timedelta(seconds=0.5)], ("number", [60, None, 0.5])),
    "nothing": ([None, pd.NA, pd.NaT], ("number", [None] * 3)),
    "flag": (pd.array([True, None, False], "boolean"), ("boolean", [True, None, False])),
    "object flag": ([True, np.nan, False], ("boolean", [True, None, False])),
    "text": (["NA", np.nan, "None"], ("category", ["NA", None, "None"])),
    "zip: code": (pd.Categorical([10115, None, 20095]), ("category", ["10115", None, "20095"])),
    "time": ([time(9, 30), pd.NaT, time(1)], ("category", ["09:30:00", None, "01:00:00"])),
    "bins": (pd.cut([1, np.nan, 7], [0, 5, 10]), ("category", ["(0, 5]", None, "(5, 10]"])),
    "naive": (SEOUL.tz_convert(None).as_unit("ns"), DAYS),
    "zoned": (SEOUL, DAYS),
    "arrow day": (pd.array([date(2024, 1, 31), None, date(2024, 2, 1)], "date32[pyarrow]"), DAYS),
    "days": ([date(2024, 1, 31), pd.NaT, datetime(2024, 2, 1, tzinfo=UTC)], DAYS),
    "^.*$": ([1, 2, 3], ("number", [1, 2, 3])),
    7: ([1, 2, 3], ("number", [1, 2, 3])),
}


def test_a_pandas_frame_keeps_its_types_and_leaves_its_index(api, client):
    frame = pd.DataFrame({name: cells for name, (cells, _) in PANDAS_COLUMNS.items()})
    frame.index = pd.Index(["c", "a", "c"], name="customer")
    expected = {str(name): held for name, (_, held) in PANDAS_COLUMNS.items()}
    assert stored(api, client.upload(frame)) == expected
    rows = [{name: frame[name].iloc[row] for name in frame} for row in range(3)]
    assert stored(api, client.upload(rows, type={"zip: code": "category"})) == expected


def test_times_of_day_reach_a_model_that_knows_them_as_seconds(client):
    known = pl.DataFrame({"at": [3600.0, 48600.0, 48600.5], "y": ["night", "noon", "just after"]})
    model, times = client.train(known, "y", holdout=None), [time(1), time(13, 30), time(13, 30, 0, 500_000)]
    expected = client.predict(model, pl.DataFrame({"at": [*times, None]}))["prediction"].to_list()
    assert expected[:3] == known["y"].to_list()
    for dtype in (object, "time64[us][pyarrow]"):
        frame = pd.DataFrame({"at": pd.Series([*times, None], dtype=dtype)})
        assert client.predict(model, frame)["prediction"].tolist() == expected


def test_a_polars_frame_keeps_its_types(api, client):
    frame = pl.DataFrame(
        [
            pl.Series("x", [0.5, float("nan"), None]),
            pl.Series("size", ["1", None, "2"], pl.Enum(["1", "2"])),
            pl.Series("code", ["1", None, "2"], pl.Categorical),
            pl.Series("day", [date(2024, 1, 31), None, date(2024, 2, 1)]),
            pl.Series("thing", [1, None, 2.5], pl.Object),
        ]
    )
    assert stored(api, client.upload(frame, type={"code": "number"})) == {
        "x": ("number", [0.5, None, None]),
        "size": ("category", ["1", None, "2"]),
        "code": ("number", [1, None, 2]),
        "day": DAYS,
        "thing": ("number", [1, None, 2.5]),
    }


@pytest.mark.parametrize(
    "labels", [["1", "2"], [False, True], pd.Categorical(range(12)), pd.Categorical(["no", "yes"])]
)
def test_labels_come_back_as_they_went_in(client, labels):
    frame = pd.DataFrame({0: range(len(labels)), "y": labels})
    model = client.train(frame, "Y", features=[0], holdout=None)
    answers = client.predict(model, frame)["prediction"].tolist()
    assert [(type(each), each) for each in answers] == [(type(each), each) for each in frame["y"].tolist()]


def test_a_frame_is_answered_by_its_own_kind_row_for_row(api, client, tree):
    frame = FLOWERS.sample(frac=1, random_state=0).set_index("species", append=True)
    frame.iloc[3] = np.nan
    expected = api.predict(tree.json, json.loads(frame.to_json(orient="records")))
    answers = client.predict(tree, frame.assign(notes=[[1]] * len(frame)).iloc[:, ::-1])
    assert answers.index.equals(frame.index)
    assert answers["prediction"].tolist() == expected["predictions"]
    assert answers.iloc[:, 1:].to_numpy().tolist() == expected["probabilities"]
    assert client.predict(tree, pl.from_pandas(frame)).equals(pl.from_pandas(answers))
    assert client.predict(tree, frame.head(0)).shape == (0, 4)
    assert client.predict(tree, []) == []


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (FLOWERS.to_numpy(), "this ndarray"),
        (FLOWERS[[]], "no columns"),
        (FLOWER, "a list with a dict for each row"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "Two columns are named '1'"),
        ([FLOWER | {"petal_width": float("inf")}], "petal_width"),
        (pd.DataFrame([FLOWER | {"petal_width": float("inf")}]), "petal_width"),
        (pd.DataFrame([FLOWER | {"petal_width": [1]}]), "petal_width"),
    ],
)
def test_what_is_no_table_is_refused_by_name(client, tree, table, words):
    with pytest.raises(InvalidInputError, match=words):
        client.predict(tree, table)


def test_a_file_is_answered_in_the_format_of_the_outputs_ending(client, tree, heard, tmp_path):
    for ending in ("csv", "parquet", "arrow", "json"):
        client.predict_file(tree, IRIS, tmp_path / f"answers.{ending}")
    assert heard == ["extra_columns"] * 4
    expected = [row["prediction"] for row in client.predict(tree, IRIS)]
    assert [row[0] for row in csv.reader((tmp_path / "answers.csv").read_text().splitlines())][1:] == expected
    assert pl.read_parquet(tmp_path / "answers.parquet")["prediction"].to_list() == expected
    assert pl.read_ipc(tmp_path / "answers.arrow")["prediction"].to_list() == expected
    assert json.loads((tmp_path / "answers.json").read_text())["predictions"] == expected
    with pytest.raises(InvalidInputError, match=r"\.csv, \.parquet"):
        client.predict_file(tree, IRIS, tmp_path / "answers.xlsx")


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_the_input_is_never_the_output(client, tree, tmp_path, link):
    table = tmp_path / "iris.csv"
    table.write_bytes(IRIS.read_bytes())
    link(table, tmp_path / "other.csv")
    with table.open("rb") as opened:
        for source in (table, opened):
            with pytest.raises(InvalidInputError, match="same_file"):
                client.predict_file(tree, source, tmp_path / "other.csv")
    assert table.read_bytes() == IRIS.read_bytes()


def test_explanations(client, tree, monkeypatch):
    monkeypatch.setattr(connection, "PAGE_SIZE", 2)
    leaves = [node["id"] for node in client.nodes(tree) if not node["children"]]
    assert sorted(rule["node"] for rule in client.rules(tree.ref)) == leaves
    [why] = client.explain(tree, pd.DataFrame([FLOWER]), label="virginica")
    assert (why["prediction"], why["output"]) == ("setosa", 0)
    assert why["base_value"] + sum(why["contributions"].values()) == pytest.approx(0)
    assert client.importances(tree, "permutation")[0]["feature"].startswith("petal")
    assert client.splits(tree)["items"][0]["feature"].startswith("petal")
    assert client.pruning(tree)["items"][-1]["leaves"] == 1
    assert client.partial_dependence(tree, "petal_width")["feature"] == "petal_width"


def test_a_notebook_shows_the_tree_and_users_text_as_text(client):
    model = client.train(FLOWERS.rename(columns={"species": "<b>"}), "<b>")
    page = model._repr_html_()
    assert "&lt;b&gt;" in page
    assert b"petal_" in base64.b64decode(re.search('base64,(.*)"', page)[1])


def test_the_client_loads_no_table_library_until_it_is_handed_a_frame_and_never_pyarrow(api, tree):
    script = f"""
import sys
sys.modules["pyarrow"] = None  # as if it were not installed
from app.client import Client
client = Client({str(api.base_url)!r})
assert client.predict({tree.id!r}, [{FLOWER}])[0]["prediction"] == "setosa"
heavy = {{"numpy", "polars", "pandas", "fastapi", "pydantic", "engine.model"}} & set(sys.modules)
assert not heavy, heavy

import pandas
frame = pandas.read_csv({str(IRIS)!r}).assign(day=pandas.Timestamp.now("UTC"), n=pandas.NA, text="a")
frame = frame.astype({{"species": "category", "n": "Int64"}})
answers = client.predict(client.train(frame, "species", holdout=None), frame)
assert (answers["prediction"] == frame["species"]).all()
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], env=environment(), check=True)
