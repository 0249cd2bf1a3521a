"""/v2, driven by the real tritonclient and by requests as MLServer's and KServe's clients write them."""

import json
import struct

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.service.server import FLOWER, expect

FLOWERS = np.array([[5.1, 3.5, 1.4, 0.2], [6.4, 3.2, 4.5, 1.5], [6.3, 3.3, 6.0, 2.5]])
SPECIES = [b"setosa", b"versicolor", b"virginica"]
SHOP = "size,city,member,since,label,flag,count,price\n" + "".join(
    f"{i % 7},{['서울', 'NaN Town', 'Oslo', ''][i % 4]},{['yes', 'no'][i % 3 > 0]},2024-01-{i % 28 + 1:02},"
    f"{'낮음높음'[2 * (i % 2) :][:2]},{['true', 'false'][i % 2]},{i % 3},{i * 1.5}\n"
    for i in range(120)
)
CUSTOMERS = {
    "size": [1.0, float("nan"), 6.0],
    "city": ["서울", "", "NaN Town"],
    "member": [True, False, True],
    "since": ["2024-01-03", "2024-01-20T10:00:00", ""],
}


@pytest.fixture(scope="module")
def client(api):
    with triton.InferenceServerClient(f"127.0.0.1:{api.base_url.port}") as client:
        yield client


@pytest.fixture(scope="module")
def shop(api):
    return api.upload(SHOP)


def as_input(name, values, binary=True):
    values = np.array(values, object if isinstance(values[0], str) else None) if len(values) else values
    tensor = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return tensor.set_data_from_numpy(values, binary_data=binary)


def tensor(name, data, shape=None, datatype="FP64", **parameters):
    fields = {"name": name, "shape": shape or [len(data), 1], "datatype": datatype, "data": data}
    return fields | ({"parameters": parameters} if parameters else {})


def infer(api, model, *inputs, **fields):
    return api.post(f"/v2/models/{model['id']}/infer", content=json.dumps({"inputs": inputs, **fields}))


def failure(status, response):
    body = expect(status, response)
    assert response.headers["content-type"] == "application/json"
    assert list(body) == ["error"]
    return body["error"]


def test_the_server_describes_itself(api, client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert expect(200, api.get("/v2/"))["name"] == "namu"
    assert expect(200, api.get("/v2/health/live")) == {"live": True}
    assert expect(200, api.get("/v2/health/ready")) == {"ready": True}


def test_a_model_is_found_by_version_and_alias(api, client, iris):
    name = "붓꽃 v2"
    api.train(iris, "species", name=name)
    api.train(iris, "species", name=name, params={"max_depth": 1})
    assert api.put(f"/v1/models/{name}:2/aliases/canary").is_success
    for ref, version, answering in [
        (name, "", "1"),
        (name, "2", "2"),
        (name, "canary", "2"),
        (f"{name}@canary", "", "2"),
        (f"{name}:1", "", "1"),
    ]:
        assert client.is_model_ready(ref, version)
        assert client.get_model_metadata(ref, version)["versions"] == ["1", "2"]
        reply = client.infer(ref, [as_input("x", FLOWERS)], version, request_id="r-1").get_response()
        assert (reply["model_name"], reply["model_version"], reply["id"]) == (name, answering, "r-1")
    assert not client.is_model_ready(name, "3")
    with pytest.raises(InferenceServerException, match=r"^\[404\] No model answers"):
        client.get_model_metadata(name, "3")


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
@pytest.mark.parametrize("binary", [True, False])
def test_tensors_by_name_and_in_order_give_what_predict_gives(api, client, iris_tree, binary, compression):
    expected = api.predict(iris_tree, {"columns": list(FLOWER), "data": FLOWERS.tolist()})
    by_name = [as_input(name, FLOWERS[:, [i]], binary) for i, name in enumerate(FLOWER)][::-1]
    for inputs in (by_name, [as_input("input", FLOWERS, binary)]):
        result = client.infer(iris_tree["id"], inputs, request_compression_algorithm=compression)
        assert result.as_numpy("predict").tolist() == [[species] for species in SPECIES]
        assert result.as_numpy("predict_proba").tolist() == expected["probabilities"]


@pytest.mark.parametrize("dtype", ["f2", "f4", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"])
def test_every_numeric_datatype_counts_at_its_exact_value(api, client, iris, dtype):
    model = api.train(iris, "species", algorithm="logistic")
    values = (FLOWERS if dtype[0] == "u" else FLOWERS - 3).astype(dtype)
    expected = api.predict(model, {"columns": list(FLOWER), "data": values.tolist()})["probabilities"]
    for binary in (True, False):
        result = client.infer(model["id"], [as_input("x", values, binary)])
        assert result.as_numpy("predict_proba").tolist() == expected


def test_each_output_comes_as_it_is_asked_for(client, iris_tree):
    inputs = [as_input("x", FLOWERS)]
    asked = [triton.InferRequestedOutput("predict_proba", False), triton.InferRequestedOutput("predict")]
    result = client.infer(iris_tree["id"], inputs, outputs=asked, priority=1, timeout=10**6)
    assert [(each["name"], "data" in each) for each in result.get_response()["outputs"]] == [
        ("predict_proba", True),
        ("predict", False),
    ]
    assert result.as_numpy("predict").ravel().tolist() == SPECIES
    assert client.infer(iris_tree["id"], inputs, outputs=asked[:1]).as_numpy("predict") is None


@pytest.mark.parametrize(
    ("target", "datatype"), [("label", "BYTES"), ("flag", "BYTES"), ("count", "INT64"), ("price", "FP64")]
)
def test_features_and_labels_of_every_type(api, client, shop, target, datatype):
    model = api.train(shop, target, features=list(CUSTOMERS), algorithm="random_forest")
    metadata = client.get_model_metadata(model["id"])
    assert {each["name"]: each["datatype"] for each in metadata["inputs"]} == {
        "size": "FP64",
        "city": "BYTES",
        "member": "BOOL",
        "since": "BYTES",
    }
    assert metadata["outputs"][0]["datatype"] == datatype
    if model["classes"]:
        assert metadata["outputs"][1]["parameters"] == {"classes": model["classes"]}
    rows = [
        [None if cell != cell or cell == "" else cell for cell in row]
        for row in zip(*CUSTOMERS.values(), strict=True)
    ]
    expected = api.predict(model, {"columns": list(CUSTOMERS), "data": rows})
    for binary in (True, False):
        result = client.infer(model["id"], [as_input(*column, binary) for column in CUSTOMERS.items()])
        reply = result.get_response()
        assert "parameters" not in reply  # no warning
        assert [each["datatype"] for each in reply["outputs"]] == [
            each["datatype"] for each in metadata["outputs"]
        ]
        labels = result.as_numpy("predict").ravel().tolist()
        assert [each.decode() if isinstance(each, bytes) else each for each in labels] == expected[
            "predictions"
        ]
        if model["classes"]:
            assert result.as_numpy("predict_proba").tolist() == expected["probabilities"]


def test_a_threshold_and_an_interval_are_parameters(api, client, shop):
    inputs = [as_input(*column) for column in CUSTOMERS.items()]
    model = api.train(shop, "label", features=list(CUSTOMERS), algorithm="logistic")
    for threshold, label in zip([1, 0.0], model["classes"], strict=True):
        result = client.infer(model["id"], inputs, parameters={"threshold": threshold})
        assert result.as_numpy("predict").ravel().tolist() == [label.encode()] * 3
    forest = api.train(shop, "price", features=list(CUSTOMERS), algorithm="random_forest")
    result = client.infer(forest["id"], inputs, parameters={"interval": 0.8})
    low, high = result.as_numpy("intervals").T
    assert (low < result.as_numpy("predict").ravel()).all()
    assert (high > result.as_numpy("predict").ravel()).all()


def test_a_frame_gets_one_value_a_row_in_every_output(api, shop):
    model = api.train(shop, "label", features=list(CUSTOMERS), algorithm="random_forest")
    inputs = [
        tensor("size", CUSTOMERS["size"]),  # with a bare NaN
        tensor("city", ['"NaN Town"', "null", '"Paris"'], datatype="BYTES", content_type="pd_json"),
        tensor("member", [True, False, None], datatype="BOOL"),
        tensor("since", ["2024-01-03"] * 3, datatype="BYTES", content_type="datetime"),
        tensor("note", ["a", "b", "c"], datatype="BYTES", content_type="str", headers=None),
    ]
    reply = expect(200, infer(api, model, *inputs, id=None, outputs=None, parameters={"content_type": "pd"}))
    rows = [
        [1, "NaN Town", True, "2024-01-03"],
        [None, None, False, "2024-01-03"],
        [6, "Paris", None, "2024-01-03"],
    ]
    expected = api.predict(model, {"columns": list(CUSTOMERS), "data": rows})
    labels, probabilities = reply["outputs"]
    assert labels["shape"] == probabilities["shape"] == [3, 1]
    assert labels["data"] == expected["predictions"]
    assert probabilities["parameters"] == {"content_type": "pd_json"}
    assert list(map(json.loads, probabilities["data"])) == expected["probabilities"]
    assert [each["code"] for each in reply["parameters"]["warnings"]] == ["extra_columns", "unseen_level"]


def test_an_empty_batch_gets_empty_outputs(client, iris_tree):
    columns = [as_input(name, np.empty((0, 1))) for name in FLOWER]
    for inputs in (columns, [as_input("x", np.empty((0, 4)))], [as_input("x", np.empty((0, 4)), False)]):
        result = client.infer(iris_tree["id"], inputs)
        assert result.as_numpy("predict").shape == (0, 1)
        assert result.as_numpy("predict_proba").shape == (0, 3)


ROW = list(FLOWER.values())
COLUMNS = [tensor(name, [value]) for name, value in FLOWER.items()]


@pytest.mark.parametrize(
    ("inputs", "fields", "named"),
    [
        (COLUMNS[1:], {}, ["lacks 'sepal_length'"]),
        (COLUMNS[:1], {}, ["lacks", "'petal_width'"]),
        ([tensor("x", ROW, [4])], {}, ["lacks"]),
        ([tensor("x", ROW[:3], [1, 3])], {}, ["[1, 3]", "[rows, 4]"]),
        ([tensor("x", ROW + ROW[:3], [2, 4])], {}, ["row 2", "'petal_width'"]),
        ([tensor("x", [ROW[:3], [*ROW, 1]], [2, 4])], {}, ["row 1", "'petal_width'", "1.4"]),
        ([tensor("x", ROW * 2, [1, 4])], {}, ["8 values"]),
        ([tensor("x", ROW, [10**6, 4])], {}, ["4 values"]),
        ([tensor("x", ROW, [-1, 4])], {}, ["shape"]),
        ([tensor("x", ROW, [1, 4, 1])], {}, ["shape"]),
        ([tensor("x", [*ROW, 1, "wide", 1, 1], [2, 4])], {}, ["Row 2", "'sepal_width'", "'wide'"]),
        ([tensor("x", [1, 1, [1], 1], [1, 4])], {}, ["Row 1", "'petal_length'", "nested"]),
        ([tensor("x", [1, 1, float("inf"), 1], [1, 4])], {}, ["Row 1, column 'petal_length'", "'inf'"]),
        ([*COLUMNS[:3], tensor("petal_width", [1, 2])], {}, ["'petal_width'", "2 values"]),
        ([*COLUMNS, COLUMNS[0]], {}, ["'sepal_length'", "2 times"]),
        ([tensor("x", None, [1, 4])], {}, ["binary_data_size"]),
        ([tensor("x", None, [1, 4], binary_data_size=32)], {}, ["32", "0 bytes"]),
        ([tensor("x", ROW, [1, 4], "FLOAT")], {}, ["datatype", "FP64"]),
        (COLUMNS, {"outputs": [{"name": "label"}]}, ["'label'", "'predict_proba'"]),
        (COLUMNS, {"parameters": {"treshold": 0.5}}, ["treshold"]),
        (COLUMNS, {"parameters": {"threshold": 1.5}}, ["threshold", "less than"]),
        (COLUMNS, {"parameters": {"threshold": 0.5}}, ["two classes"]),
    ],
)
def test_a_bad_request_is_told_its_fault(api, iris_tree, inputs, fields, named):
    message = failure(422, infer(api, iris_tree, *inputs, **fields))
    assert [words for words in named if words not in message] == [], message


def test_bad_bytes_are_told_their_fault(api, iris_tree):
    def refused(datatype, raw, json_length=None):
        head = json.dumps(
            {"inputs": [tensor("x", None, [1, 4], datatype, binary_data_size=len(raw))]}
        ).encode()
        headers = {"Inference-Header-Content-Length": str(json_length or len(head))}
        return failure(
            422, api.post(f"/v2/models/{iris_tree['id']}/infer", content=head + raw, headers=headers)
        )

    assert "32 bytes" in refused("FP64", bytes(31))
    assert "Row 1, column 'petal_length'" in refused("FP32", struct.pack("<4f", 1, 1, np.inf, 1))
    assert "value 2" in refused("BYTES", bytes(4) + b"\xff" * 4)
    assert "UTF-8" in refused("BYTES", b"\1\0\0\0\xff" * 4)
    assert "Inference-Header-Content-Length" in refused("FP64", bytes(32), 10**6)
    assert "Inference-Header-Content-Length" in refused("FP64", bytes(32), "many")


def test_errors_before_the_route_have_the_protocols_shape_too(api, iris_tree):
    path = f"/v2/models/{iris_tree['id']}/infer"
    assert "config" in failure(404, api.get(f"/v2/models/{iris_tree['id']}/config"))
    assert "GET" in failure(405, api.get(path))
    assert "site" in failure(403, api.post(path, headers={"Sec-Fetch-Site": "cross-site"}))
    assert "'x'" in failure(422, api.post(path, params={"x": 1}))
    for body in ["", "[]", "{", '{"inputs": [NaN, Nope]}']:
        assert failure(422, api.post(path, content=body))


def test_a_request_past_a_limit_is_refused(api, iris_tree):
    assert "NAMU_MAX_ROWS" in failure(413, infer(api, iris_tree, tensor("x", ROW, [2**62, 4])))
    deep = json.dumps({"inputs": COLUMNS}).replace("5.1", "[" * 999 + "]" * 999)
    assert "nested" in failure(413, api.post(f"/v2/models/{iris_tree['id']}/infer", content=deep))


def test_true_and_false_are_labels_of_type_bool(api, client):
    rows = [{"x": i % 2, "y": i % 2 == 1} for i in range(20)]
    model = api.train(api.upload(json.dumps(rows)), "y")
    labels = client.infer(model["id"], [as_input("any name", np.array([[0], [1]]))]).as_numpy("predict")
    assert (labels.dtype, labels.tolist()) == (bool, [[False], [True]])
