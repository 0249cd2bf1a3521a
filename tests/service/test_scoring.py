"""Predictions from files and as files."""

import csv
import gzip
import io
import json
import re
import sys
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import psutil
import pyarrow as pa
import pytest

from app.predictions.negotiation import MEDIA_TYPES, preferred_format
from tests.service.server import FLOWER, IRIS, expect, refusal
from tests.tables.helpers import workbook, written

READERS = {
    "csv": lambda data: pl.read_csv(data, schema_overrides={"id": pl.String}, infer_schema_length=None),
    "parquet": pl.read_parquet,
    "arrow": lambda data: pl.from_arrow(pa.ipc.open_file(data).read_all()),
    "arrow_stream": lambda data: pl.from_arrow(pa.ipc.open_stream(data).read_all()),
}
WRITERS = ["write_csv", "write_parquet", "write_ipc", "write_ipc_stream", "write_json", "write_ndjson"]


def post(api, model, content, form="json", headers=(), **query):
    headers = {"Accept": MEDIA_TYPES[form], **dict(headers)}
    return api.post(f"/v1/models/{model['id']}/predict", content=content, params=query, headers=headers)


def answers(api, model, content, form, **query):
    """The predictions, the probabilities and any ids, from a reply in any format."""
    reply = post(api, model, content, form, **query)
    assert reply.status_code == 200, reply.text
    assert reply.headers["content-type"].startswith(MEDIA_TYPES[form])
    if form == "json":
        body = json.loads(reply.content)
        return body["predictions"], body["probabilities"], body.get("ids")
    frame = READERS[form](reply.content)
    probabilities = frame.select("^probability_.*$").to_numpy().tolist()
    return frame["prediction"].to_list(), probabilities, frame["id"].to_list() if "id" in frame else None


def flowers(ids):
    return pl.DataFrame([FLOWER] * len(ids)).with_columns(id=pl.Series(ids))


@pytest.mark.parametrize("algorithm", ["gradient_boosting", "logistic"])
def test_a_passenger_gets_the_same_bits_alone_and_in_every_format(api, data_dir, algorithm):
    path = data_dir / "titanic.csv"
    frame = pl.read_csv(path)
    model = api.train(
        api.upload(path),
        "Survived",
        algorithm=algorithm,
    )
    expected = answers(api, model, path.read_bytes(), "json")
    for content in [
        *(written(frame, writer) for writer in WRITERS),
        workbook(data=[frame.columns, *frame.rows()]),
    ]:
        assert answers(api, model, content, "json") == expected
    for form in READERS:
        assert answers(api, model, path.read_bytes(), form) == expected
    for index in range(0, frame.height, 30):
        for writer in ("write_json", "write_csv"):
            alone = answers(api, model, written(frame[index], writer), "json")
            assert alone[:2] == ([expected[0][index]], [expected[1][index]])


@pytest.fixture(scope="module")
def long_table():
    """Of several blocks, with a reply too long to be held."""
    sizes = np.random.default_rng(0).uniform(0, 7, (100_000, 4))
    return pl.DataFrame(sizes, list(FLOWER)).with_columns(id=pl.row_index().cast(pl.String).str.zfill(7))


@pytest.mark.parametrize(
    ("writer", "form"),
    list(
        zip(
            ["write_csv", "write_parquet", "write_ipc", "write_ipc_stream", "write_csv"],
            MEDIA_TYPES,
            strict=True,
        )
    ),
)
def test_a_long_file_is_answered_as_its_parts_are(api, iris_tree, long_table, writer, form):
    predictions, probabilities, ids = answers(
        api, iris_tree, written(long_table, writer), form, id_column="id"
    )
    part = api.predict(iris_tree, long_table[::97].drop("id").to_dicts())
    assert ids == long_table["id"].to_list()
    assert (predictions[::97], probabilities[::97]) == (part["predictions"], part["probabilities"])


def test_a_bad_last_row_of_a_long_file_is_a_refusal(api, iris_tree, long_table):
    reply = post(api, iris_tree, written(long_table, "write_csv") + b"1,2,wide,4,x\n", "csv")
    assert "Row 100001 (line 100002), column 'petal_length': 'wide'" in refusal(422, reply)["detail"]


def test_unseen_levels_of_every_block_are_in_one_warning(api):
    model = api.train(api.upload("word,y\nold,a\nolder,b\n"), "y", holdout=None)
    content = "word,note\nfirst,\n" + f"old,{'x' * 100}\n" * 50_000 + "last,\n"
    warnings = json.loads(post(api, model, content, "parquet").headers["namu-warnings"])
    assert [warning["code"] for warning in warnings] == ["extra_columns", "unseen_level"]
    assert "'first', 'last'" in warnings[1]["message"]


@pytest.mark.parametrize("form", MEDIA_TYPES)
def test_ids_come_back_untouched(api, iris_tree, form):
    texts, numbers = ["007", "1e3", "NA", None, "1.50", "9" * 30, 'a "b",\nc'], [2**63 - 1, -5, None]
    for writer in WRITERS:
        assert answers(api, iris_tree, written(flowers(texts), writer), form, id_column="id")[2] == texts
        ids = answers(api, iris_tree, written(flowers(numbers), writer), form, id_column="id")[2]
        is_text = "csv" in (form, writer.removeprefix("write_"))
        assert ids == ([each and str(each) for each in numbers] if is_text else numbers)
    huge = answers(api, iris_tree, json.dumps([FLOWER | {"id": 10**30 + 1}]), form, id_column="id")[2]
    assert huge == [10**30 + 1 if form == "json" else str(10**30 + 1)]


def test_an_id_column_must_be_there_and_is_no_extra_one(api, iris_tree):
    assert api.predict(iris_tree, [FLOWER | {"id": 1}], id_column="id")["warnings"] == []
    assert api.predict(iris_tree, [FLOWER], id_column="petal_width")["ids"] == [0.2]
    assert "'id'" in refusal(422, post(api, iris_tree, json.dumps([FLOWER]), id_column="id"))["detail"]
    clash = post(api, iris_tree, json.dumps([FLOWER | {"prediction": 1}]), "csv", id_column="prediction")
    assert refusal(422, clash)["code"] == "repeated_column"


@pytest.mark.parametrize("form", MEDIA_TYPES)
def test_an_empty_batch_gives_an_empty_table(api, iris_tree, form):
    for writer in WRITERS[:-1]:
        assert answers(api, iris_tree, written(flowers(["a"]).clear(), writer), form, id_column="id") == (
            [],
            [],
            [],
        )


def test_a_csv_reply_holds_no_formula(api):
    model = api.train(api.upload("x,y\n1,=1+1\n2,-3\n3,@a\n"), "y", holdout=None)
    ids = ["-1+1", "-1.5e3", "\t=1", " +cmd", "-"]
    rows = [{"x": x, "=id": each} for x, each in zip([1, 2, 3, 3, 3], ids, strict=True)]
    header, *lines = csv.reader(io.StringIO(post(api, model, json.dumps(rows), "csv", id_column="=id").text))
    assert header == ["'=id", "prediction", "probability_-3", "probability_=1+1", "probability_@a"]
    assert [line[0] for line in lines] == ["'-1+1", "-1.5e3", "'\t=1", "' +cmd", "-"]
    assert [line[1] for line in lines[:3]] == ["'=1+1", "-3", "'@a"]


def test_a_regression_table(api):
    table = "x,y\n" + "".join(f"{x},{-x - 0.5}\n" for x in range(200))
    model = api.train(api.upload(table), "y", algorithm="random_forest", params={"n_estimators": 20})
    reply = api.predict(model, [{"x": 50}], interval=0.8)
    frame = pl.read_csv(post(api, model, "x\n50\n", "csv", interval=0.8).content)
    assert frame.columns == ["prediction", "interval_low", "interval_high"]
    assert frame.rows() == [(*reply["predictions"], *reply["intervals"][0])]
    assert api.predict(model, [], interval=0.8)["intervals"] == []
    assert post(api, model, "x\n", "csv", interval=0.8).text == "prediction,interval_low,interval_high\n"


def test_a_tables_headers_name_the_model_and_warn(api):
    names = [f"열{index}" for index in range(40)]
    dataset = api.upload(",".join([*names, "y"]) + "\n" + "a," * 40 + "a\n" + "b," * 40 + "b\n")
    model = api.train(dataset, "y", holdout=None)
    reply = post(api, model, json.dumps([dict.fromkeys(names, "새\r\nSet-Cookie: a")]), "csv")
    assert json.loads(reply.headers["namu-model"]) == {key: model[key] for key in ("id", "name", "version")}
    first, *_, last = json.loads(reply.headers["namu-warnings"])
    assert ("'열0' holds '새" in first["message"], last["code"]) == (True, "more_warnings")
    assert sum(len(name) + len(value) for name, value in reply.headers.raw) < 4000


@pytest.mark.parametrize(
    ("accept", "form"),
    [
        ("", "json"),
        ("*/*", "json"),
        ("*/*, TEXT/CSV; charset=utf-8", "csv"),
        ("text/*", "csv"),
        ("text/csv;q=0.5, application/x-parquet", "parquet"),
        ("text/html, *; q=.2, */*; q=.2", "json"),
        ("text/csv, application/json", "csv"),
        ("application/json;q=0", None),
        ("text/html", None),
    ],
)
def test_accept(accept, form):
    assert preferred_format(accept) == form


def test_formats_and_codings_that_are_not_offered(api, iris_tree):
    content = json.dumps([FLOWER])
    assert (
        "text/csv" in refusal(406, post(api, iris_tree, content, headers={"Accept": "text/html"}))["detail"]
    )
    assert "gzip" in refusal(415, post(api, iris_tree, content, headers={"Content-Encoding": "br"}))["detail"]
    assert (
        "gzip" in refusal(422, post(api, iris_tree, content, headers={"Content-Encoding": "gzip"}))["detail"]
    )


@pytest.mark.parametrize(
    "body", [{"json": [FLOWER]}, {"content": IRIS.read_bytes()}, {"files": {"file": IRIS.read_bytes()}}]
)
def test_a_gzipped_body(api, iris_tree, body):
    request = httpx.Request("POST", "/", **body)
    packed = {"Content-Encoding": "gzip", "Content-Type": request.headers.get("content-type", "text/csv")}
    reply = post(api, iris_tree, gzip.compress(request.read()), headers=packed)
    assert expect(200, reply) == expect(200, api.post(f"/v1/models/{iris_tree['id']}/predict", **body))
    expect(201, api.post("/v1/datasets", content=gzip.compress(request.read()), headers=packed))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_file_is_scored_in_less_memory_than_it_takes(api, iris_tree):
    """What a longer file adds to the peak, once a shorter one has been through."""
    [server] = [
        child
        for child in psutil.Process().children()
        if any(each.laddr.port == api.base_url.port for each in child.net_connections())
    ]
    table = pl.DataFrame(np.random.default_rng(0).random((150_000, 4)), list(FLOWER))
    table = table.with_columns(note=pl.row_index().cast(pl.String).str.zfill(600))

    def peak(content, form):
        Path(f"/proc/{server.pid}/clear_refs").write_text("5")
        assert post(api, iris_tree, content, form, id_column="note").status_code == 200
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])

    for writer, options, form in [
        ("write_csv", {}, "json"),
        ("write_parquet", {"compression": "uncompressed", "row_group_size": 10_000}, "csv"),
        ("write_ipc", {"record_batch_size": 10_000}, "arrow_stream"),
    ]:
        short, long = (written(rows, writer, **options) for rows in (table[:40_000], table))
        before = peak(short, form)
        assert peak(long, form) - before < (len(long) - len(short)) / 2, writer
