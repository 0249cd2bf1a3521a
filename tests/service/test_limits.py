"""The limits on requests: what just fits is served, and one more is refused by name, with nothing stored."""

import socket
from itertools import repeat

import pytest

from app.http.problems import refusal_of
from app.models.limits import check_size
from app.settings import Settings
from engine.errors import InputError
from tests.service.server import IRIS, expect, refusal, serving

MB = 2**20
LIMITS = {"BODY_MB": 2, "REQUEST_MB": 1, "JSON_DEPTH": 4, "CLASSES": 3, "TREES": 6, "CANDIDATES": 2}
REQUEST = {"dataset_id": "iris", "target": "species"}


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    variables = {f"NAMU_MAX_{name}": str(value) for name, value in LIMITS.items()}
    with serving(tmp_path_factory.mktemp("limits"), NAMU_JOB_WORKERS="1", **variables) as server:
        server.api.train(server.api.upload(IRIS, name="iris"), "species", name="iris")
        yield server.api
        assert "Traceback" not in server.log.read_text()


def assert_over(variable, status, reply):
    assert reply.status_code == status, f"{reply.url.path}: {reply.text}"
    assert f"NAMU_MAX_{variable}" in reply.text


@pytest.mark.parametrize("send", [bytes, lambda body: iter([body])], ids=["declared", "chunked"])
def test_a_body_may_fill_its_limit_and_no_more(limited, send):
    n_datasets = limited.count("datasets")
    table = b'[{"a": 1}, {"a": 2}]'.ljust(2 * MB)
    assert expect(201, limited.post("/v1/datasets", content=send(table)))["n_rows"] == 2
    assert_over("BODY_MB", 413, limited.post("/v1/datasets", content=send(table + b" ")))
    assert limited.count("datasets") == n_datasets + 1

    request, headers = b'{"dataset_id": "iris", "target": "species"}', {"Content-Type": "application/json"}
    expect(201, limited.post("/v1/models", content=send(request.ljust(MB)), headers=headers))
    assert_over(
        "REQUEST_MB", 413, limited.post("/v1/models", content=send(request.ljust(MB + 1)), headers=headers)
    )


def test_every_route_that_takes_a_body_stops_reading_it(limited):
    paths = limited.get("/openapi.json").json()["paths"]
    taking = [path for path in paths if "requestBody" in paths[path].get("post", {})]
    assert len(taking) > 4
    for path in taking:
        path = path.format(ref="iris", name="iris", version=1)
        reply = limited.post(path, content=repeat(b" " * MB, 3), headers={"Content-Type": "application/json"})
        assert_over("REQUEST_MB" if path in ("/v1/models", "/v1/searches") else "BODY_MB", 413, reply)
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert_over(
        "REQUEST_MB", 413, limited.post("/sign-in", content=repeat(b"&key=" + b"x" * 4096, 300), headers=form)
    )


def test_a_declared_length_is_refused_before_any_of_the_body_comes(limited):
    with socket.create_connection((limited.base_url.host, limited.base_url.port), timeout=30) as connection:
        connection.sendall(
            b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n"
        )
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize("route", ["/v1/models", "/v1/searches"])
def test_json_may_nest_to_its_limit_and_no_deeper(limited, route):
    assert refusal(422, limited.post(route, json={"a": [{"b": ["[[["]}]}))["code"] == "invalid_request"
    assert_over("JSON_DEPTH", 413, limited.post(route, json={"a": [{"b": [[]]}]}))
    assert limited.post(
        route, content="[" * 100_000, headers={"Content-Type": "application/json"}
    ).is_client_error


def test_classes_are_limited(limited):
    dataset = limited.upload("x,y\n" + "".join(f"{row},{'abcd'[row % 4]}\n" for row in range(40)))
    assert_over("CLASSES", 422, limited.post("/v1/models", json={"dataset_id": dataset["id"], "target": "y"}))


@pytest.mark.parametrize(
    ("algorithm", "name", "most"), [("extra_trees", "n_estimators", 6), ("gradient_boosting", "max_iter", 2)]
)
def test_trees_are_limited(limited, algorithm, name, most):
    request = REQUEST | {"algorithm": algorithm}
    expect(201, limited.post("/v1/models", json=request | {"params": {name: most}}))
    assert_over("TREES", 422, limited.post("/v1/models", json=request | {"params": {name: most + 1}}))


@pytest.mark.parametrize("n_classes", [None, 2])
def test_boosting_grows_one_tree_a_round_for_a_number_or_two_classes(n_classes):
    check_size(Settings(max_trees=6), "gradient_boosting", {"max_iter": 6}, n_classes)
    with pytest.raises(InputError, match="7 trees"):
        check_size(Settings(max_trees=6), "gradient_boosting", {"max_iter": 7}, n_classes)


@pytest.mark.parametrize(("variable", "counts"), [("TREES", [1, 7]), ("CANDIDATES", [1, 2, 3])])
def test_a_search_is_held_to_its_number_of_candidates_and_each_ones_trees(limited, variable, counts):
    search = REQUEST | {"algorithm": "random_forest", "space": {"n_estimators": counts}}
    assert_over(variable, 422, limited.post("/v1/searches", json=search))


def test_a_space_of_many_long_ranges_is_refused_before_it_is_spelt_out(limited):
    space = {f"p{number}": {"range": [0, 100_000]} for number in range(2000)}
    assert "space" in refusal(422, limited.post("/v1/searches", json=REQUEST | {"space": space}))["detail"]


def test_a_flood_of_faults_is_counted_rather_than_described(limited):
    reply = limited.post("/v1/models", json=REQUEST | {"threshold": {"costs": [["a"] * 100_000]}})
    assert "100,000 values" in refusal(422, reply)["detail"]


def test_running_out_of_memory_is_a_refusal():
    assert refusal_of(MemoryError())[:2] == (413, "too_large_for_memory")
