"""MLflow's scoring requests."""

import json

import pytest

from tests.service.server import FLOWER, expect, warning_codes

NAMES = list(FLOWER)
ROWS = [[5.1, 3.5, 1.4, 0.2], [6.4, None, 4.5, 1.5], [6.3, 3.3, 6.0, 2.5]]
WITH_NAN = [[float("nan") if cell is None else cell for cell in row] for row in ROWS]
RECORDS = [{name: cell for name, cell in zip(NAMES, row, strict=True) if cell is not None} for row in ROWS]
COLUMNS = dict(zip(NAMES, zip(*WITH_NAN, strict=True), strict=True))


def invoke(api, model, request):
    return api.post(f"/v1/models/{model['id']}/invocations", content=json.dumps(request))


def failure(status, response):
    body = expect(status, response)
    assert response.headers["content-type"] == "application/json"
    assert list(body) == ["error_code", "message"]
    return body


@pytest.fixture(scope="module")
def model(api, iris):
    return api.train(iris, "species", algorithm="logistic")


@pytest.mark.parametrize(
    "request_",
    [
        {"dataframe_split": {"index": [7, 8, 9], "columns": NAMES, "data": WITH_NAN}},
        {"dataframe_split": {"columns": NAMES[::-1], "data": [row[::-1] for row in ROWS]}},
        {"dataframe_split": {"columns": [0, 1, 2, 3], "data": ROWS}},
        {"dataframe_split": {"data": ROWS}, "params": {}},
        {"dataframe_records": RECORDS},
        {"instances": RECORDS},
        {"instances": WITH_NAN},
        {"inputs": ROWS},
        {"inputs": RECORDS},
        {"inputs": COLUMNS},
        {"inputs": {name: [[cell] for cell in column] for name, column in COLUMNS.items()}},
    ],
)
def test_every_form_is_answered_as_predict_answers(api, model, request_):
    assert expect(200, invoke(api, model, request_)) == api.predict(model, RECORDS)


def test_one_row_may_be_plain_values_and_one_feature_a_flat_list(api, iris, model):
    assert expect(200, invoke(api, model, {"inputs": FLOWER})) == api.predict(model, [FLOWER])
    narrow = api.train(iris, "species", features=["petal_width"])
    assert expect(200, invoke(api, narrow, {"instances": [0.2, 2.5]}))["predictions"] == [
        "setosa",
        "virginica",
    ]


def test_csv_may_hold_a_frames_index(api, model):
    text = "," + ",".join(NAMES) + "\n0,5.1,3.5,1.4,0.2\n1,6.4,,4.5,1.5\n2,6.3,3.3,6.0,2.5\n"
    path = f"/v1/models/{model['id']}/invocations"
    for content in (text, f"id{text}"):
        reply = expect(
            200, api.post(path, content=content, headers={"Content-Type": "text/csv; charset=utf-8"})
        )
        assert reply["probabilities"] == api.predict(model, RECORDS)["probabilities"]
    assert warning_codes(reply) == ["extra_columns"]


@pytest.mark.parametrize(
    "request_",
    [{"dataframe_split": {"columns": NAMES, "data": []}}, {"dataframe_records": []}, {"inputs": []}],
)
def test_an_empty_batch_gets_an_empty_reply(api, model, request_):
    assert expect(200, invoke(api, model, request_))["predictions"] == []


def test_a_threshold_goes_in_params(api):
    model = api.train(api.upload("x,y\n" + "1,a\n2,b\n1,b\n2,a\n" * 5), "y", algorithm="logistic")
    for threshold, label in [(0, "b"), (1, "a")]:
        reply = invoke(api, model, {"inputs": [[1]], "params": {"threshold": threshold}})
        assert expect(200, reply)["predictions"] == [label]


@pytest.mark.parametrize(
    ("request_", "named"),
    [
        ({"dataframe_split": {"columns": NAMES, "data": [ROWS[0], ROWS[0][:3]]}}, ["Row 2", "'petal_width'"]),
        ({"dataframe_split": {"columns": NAMES, "index": [1], "data": ROWS}}, ["index", "3 rows"]),
        (
            {"dataframe_records": [FLOWER, FLOWER | {"petal_width": "wide"}]},
            ["Row 2", "'petal_width'", "'wide'"],
        ),
        ({"dataframe_records": [RECORDS[1]]}, ["lacks 'sepal_width'"]),
        ({"instances": [FLOWER, ROWS[0]]}, ["Row 2"]),
        ({"inputs": [ROWS[0][:3]]}, ["Row 1", "'petal_width'"]),
        ({"inputs": ROWS[0]}, ["Row 1", "'5.1'"]),
        ({"inputs": COLUMNS | {"petal_width": [1]}}, ["Row 2", "'petal_width'"]),
        ({"inputs": [ROWS[0], [1, -1, 1, -float("inf")]]}, ["Row 2, column 'petal_width'", "'-inf'"]),
        ({"inputs": ROWS, "instances": ROWS}, ["exactly one"]),
        ({}, ["'dataframe_split'"]),
        (RECORDS, ["dataframe_records"]),
        ({"inputs": ROWS, "params": {"temperature": 1}}, ["temperature"]),
    ],
)
def test_a_bad_request_is_told_its_fault(api, model, request_, named):
    body = failure(422, invoke(api, model, request_))
    assert body["error_code"] == "INVALID_PARAMETER_VALUE"
    assert [words for words in named if words not in body["message"]] == [], body


def test_other_errors_have_mlflows_shape_too(api, model):
    assert (
        failure(404, invoke(api, {"id": "nobody"}, {"inputs": ROWS}))["error_code"]
        == "RESOURCE_DOES_NOT_EXIST"
    )
    path = f"/v1/models/{model['id']}/invocations"
    assert failure(405, api.get(path))["error_code"] == "BAD_REQUEST"
    deep = api.post(path, content='{"inputs": ' + "[" * 999 + "]" * 999 + "}")
    assert "nested" in failure(413, deep)["message"]
