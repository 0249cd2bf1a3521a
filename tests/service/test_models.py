"""Training requests, versions, aliases, cancelling and deleting."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.server import FLOWER, eventually, expect, noise, refusal


def served_version(api, ref):
    return expect(200, api.post(f"/v1/models/{ref}/predict", json=[FLOWER]))["model"]["version"]


@pytest.fixture(scope="module")
def slow_request(api):
    dataset = api.upload(noise(20_000))
    return {"dataset_id": dataset["id"], "target": "y", "algorithm": "random_forest", "cv": {"folds": 100}}


def test_the_defaults(api, iris_tree):
    assert {
        key: iris_tree[key] for key in ("status", "progress", "error", "version", "aliases", "warnings")
    } == {
        "status": "ready",
        "progress": 1,
        "error": None,
        "version": 1,
        "aliases": ["production"],
        "warnings": [],
    }
    assert (iris_tree["algorithm"], iris_tree["task"]) == ("tree", "classification")
    assert iris_tree["classes"] == ["setosa", "versicolor", "virginica"]
    assert iris_tree["features"] == [{"name": name, "type": "number"} for name in FLOWER]
    assert iris_tree["params"]["random_state"] == 0
    assert iris_tree["holdout"] == {"test_size": 0.25, "stratify": True, "seed": 0}
    assert sorted(map(sum, iris_tree["metrics"]["test"]["confusion_matrix"])) == [12, 13, 13]
    assert api.read(iris_tree) == iris_tree


def test_the_reported_recipe_trains_the_same_model_again(api, iris):
    first = api.train(iris, "petal_width", algorithm="random_forest", cv={"validation_size": 0.2})
    again = api.train(iris, **{key: first[key] for key in ("target", "algorithm", "params", "holdout", "cv")})
    assert again["metrics"]["test"] == first["metrics"]["test"]
    assert again["metrics"]["cv"]["scores"] == first["metrics"]["cv"]["scores"]
    assert again["name"] != first["name"]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"target": "specie"}, "specie"),
        ({"target": None}, "target"),
        ({"dataset_id": "nowhere"}, "nowhere"),
        ({"algorithm": "oracle"}, "oracle"),
        ({"max_depth": 3}, "max_depth"),
        ({"params": {"max_dept": 3}}, "max_dept"),
        ({"params": {"max_depth": 0}}, "max_depth"),
        ({"params": {"max_depth": "3"}}, "max_depth"),
        ({"params": {"max_depth": 10**30}}, "max_depth"),
        ({"params": {"max_depth": True}}, "max_depth"),
        ({"params": {"max_depth": [3]}}, "max_depth"),
        ({"params": {"n_estimators": 5}}, "n_estimators"),
        ({"params": {"criterion": "squared_error"}}, "criterion"),
        ({"params": {"class_weight": {"rose": 2}}}, "rose"),
        ({"target": "petal_width", "params": {"monotonic_cst": {"height": 1}}}, "height"),
        ({"target": "petal_width", "algorithm": "logistic"}, "logistic"),
        ({"cv": {"scoring": "rmse"}}, "rmse"),
        ({"task": "regression"}, "setosa"),
        ({"features": ["petal_width", "species"]}, "target"),
        ({"features": ["petal_width", "PETAL_WIDTH"]}, "twice"),
        ({"features": []}, "features"),
        ({"features": ["petal_width"], "ignore": ["petal_length"]}, "not both"),
        ({"ignore": ["colour"]}, "colour"),
        ({"ignore": list(FLOWER)}, "No column is left"),
        ({"weight": "species"}, "weight"),
        ({"class_names": {"rose": "Rose"}}, "rose"),
        ({"holdout": {"test_size": 1.5}}, "test_size"),
        ({"holdout": {"test_size": 150}}, "test_size"),
        ({"holdout": {"size": 0.2}}, "holdout.size"),
        ({"holdout": {"seed": -1}}, "seed"),
        ({"cv": {"folds": 1}}, "folds"),
        ({"cv": {"folds": 500}}, "folds"),
        ({"holdout": {"test_size": 0.9}, "cv": {"folds": 20}}, "folds"),
        ({"cv": {"folds": 3, "validation_size": 0.2}}, "not both"),
        ({"name": "iris:2"}, "name"),
        ({"name": "a/b"}, "name"),
        ({"name": "0" * 32}, "name"),
    ],
)
def test_a_bad_request_is_refused_at_once_and_nothing_is_stored(api, iris, changes, said):
    before = api.count("models")
    request = {"dataset_id": iris["id"], "target": "species"} | changes
    assert said in refusal(422, api.post("/v1/models?wait=0", json=request))["detail"]
    assert api.count("models") == before


@pytest.mark.parametrize(
    ("content", "content_type", "said"),
    [
        ('{"target": ', "application/json", "not valid JSON"),
        ('{"params": {"ccp_alpha": NaN}}', "application/json", "not valid JSON"),
        ('{"target": "\\ud800"}', "application/json", "not valid JSON"),
        pytest.param(
            '{"params": {"C": ' + "[" * 900 + "]" * 900 + "}}", "application/json", "JSON", id="deep"
        ),
        ("[]", "application/json", "body"),
        ("", "application/json", "body"),
        ('{"target": "y"}', "application/x-www-form-urlencoded", "Content-Type: application/json"),
    ],
)
def test_a_body_that_is_not_a_json_object(api, content, content_type, said):
    reply = api.post("/v1/models", content=content, headers={"content-type": content_type})
    assert said in refusal(422, reply)["detail"]


def test_a_whole_number_too_long_for_64_bits_is_a_float(api, iris):
    assert api.train(iris, "species", params={"ccp_alpha": 10**30})["params"]["ccp_alpha"] == 1e30


def test_no_route_ignores_a_query_parameter(api):
    paths = expect(200, api.get("/openapi.json"))["paths"]
    routes = [(method, path) for path in paths if path.startswith("/v1") for method in paths[path]]
    assert routes
    for method, path in routes:
        assert "'verbose'" in str(expect(422, api.request(method, path, params={"verbose": 1})))


def test_an_experiment_takes_no_traffic_until_it_is_promoted(api, iris):
    first, second = (api.train(iris, "species", name="붓꽃 v.1") for _ in range(2))
    name = first["name"]
    assert (second["version"], second["aliases"]) == (2, [])
    assert [served_version(api, ref) for ref in (name, f"{name}:2", f"{name}@production", second["id"])] == [
        1,
        2,
        1,
        2,
    ]

    assert expect(200, api.put(f"/v1/models/{name}:2/aliases/production"))["aliases"] == ["production"]
    assert served_version(api, name) == 2
    assert api.read(first)["aliases"] == []
    listed = expect(200, api.get("/v1/models", params={"name": name}))
    assert ([model["version"] for model in listed["items"]], listed["total"]) == ([2, 1], 2)

    assert refusal(404, api.delete(f"/v1/models/{name}:1/aliases/production"))["code"] == "alias_not_found"
    expect(204, api.delete(f"/v1/models/{name}:2/aliases/production"))
    refusal(404, api.post(f"/v1/models/{name}/predict", json=[FLOWER]))
    assert api.train(iris, "species", name=name)["aliases"] == []


def test_deleting_wants_a_version_and_its_number_is_not_used_again(api, iris):
    _, second = (api.train(iris, "species", name="doomed") for _ in range(2))
    assert served_version(api, second["id"]) == 2
    for ref in ("doomed", "doomed@production"):
        assert refusal(422, api.delete(f"/v1/models/{ref}"))["code"] == "version_required"
    assert refusal(409, api.delete("/v1/models/doomed:1"))["code"] == "alias_in_use"
    expect(204, api.delete(f"/v1/models/{second['id']}"))
    expect(204, api.delete("/v1/models/doomed:1?force=true"))
    refusal(404, api.post(f"/v1/models/{second['id']}/predict", json=[FLOWER]))
    assert api.train(iris, "species", name="doomed")["version"] == 3


def test_versions_trained_at_once_get_a_number_each_and_one_alias(api, iris):
    with ThreadPoolExecutor(6) as pool:
        models = list(pool.map(lambda _: api.train(iris, "species", name="crowd"), range(6)))
    assert sorted(model["version"] for model in models) == [1, 2, 3, 4, 5, 6]
    assert sum(len(model["aliases"]) for model in models) == 1


@pytest.mark.parametrize("ref", ["nobody", "x:1", "x:", "x@", "x:" + "9" * 30, "f" * 32, "' OR 1=1 --"])
def test_an_unknown_reference(api, ref):
    assert refusal(404, api.get(f"/v1/models/{ref}"))["code"] == "model_not_found"


def test_a_long_job_is_polled_shows_progress_and_can_be_cancelled(api, slow_request):
    reply = api.post("/v1/models?wait=0", json=slow_request)
    model, location = expect(202, reply), reply.headers["location"]
    assert (model["metrics"], model["aliases"]) == (None, [])
    eventually(lambda: 0 < expect(200, api.get(location))["progress"] < 1, 120)
    assert refusal(409, api.post(f"{location}/predict", json=[FLOWER]))["code"] == "model_not_ready"
    assert refusal(409, api.put(f"{location}/aliases/production"))["code"] == "model_not_ready"
    assert expect(200, api.post(f"{location}/cancel"))["status"] == "cancelled"


def test_a_waiting_request_hears_that_its_model_was_deleted(api, slow_request):
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(api.post, "/v1/models?wait=100", json=slow_request | {"name": "impatient"})
        eventually(lambda: api.delete("/v1/models/impatient:1").status_code == 204)
        assert refusal(409, waiting.result())["code"] == "cancelled"


def test_cancelling_a_ready_model_changes_nothing(api, iris_tree):
    assert expect(200, api.post(f"/v1/models/{iris_tree['id']}/cancel")) == iris_tree
