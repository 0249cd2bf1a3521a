"""What is settled or refused before a job is queued."""

import pytest

from tests.service.server import expect, refusal


@pytest.fixture(scope="module")
def amounts(api):
    lines = [f"{row % 7},{row - 10.5},{row}e101,{row + 1}e60,{row % 3 == 0},{row % 2}" for row in range(40)]
    return api.upload("\n".join(["x,signed,huge,heavy,flag,^b.*$", *lines]))


@pytest.mark.parametrize(
    ("path", "changes", "said"),
    [
        ("models", {"params": {"criterion": "poisson"}}, "poisson"),
        ("models", {"algorithm": "gradient_boosting", "params": {"loss": "poisson"}}, "poisson"),
        ("searches", {"space": {"criterion": ["squared_error", "poisson"]}}, "poisson"),
        ("models", {"target": "huge"}, "1e+100"),
        ("models", {"weight": "heavy"}, "1e+50"),
        ("models", {"target": "x", "class_names": {"1": "one", "1.0": "uno"}}, "twice"),
        ("models", {"target": "x", "params": {"class_weight": {"1": 2, "1.0": 3}}}, "twice"),
    ],
)
def test_a_request_that_does_not_wait_is_refused_too(api, amounts, path, changes, said):
    request = {"dataset_id": amounts["id"], "target": "signed"} | changes
    assert said in refusal(422, api.post(f"/v1/{path}?wait=0", json=request))["detail"]


@pytest.mark.parametrize(
    ("target", "written", "stored"),
    [("x", "1.00", "1"), ("flag", "TRUE", "True"), ("^b.*$", "1e0", "1")],
)
def test_class_names_and_class_weight_take_the_same_spellings(api, amounts, target, written, stored):
    model = api.train(amounts, target, class_names={written: "it"}, params={"class_weight": {written: 2}})
    assert (model["class_names"], model["params"]["class_weight"]) == ({stored: "it"}, {stored: 2})


def test_a_listed_model_reads_as_it_does_alone(api, amounts):
    models = [api.train(amounts, "flag", name="listed") for _ in range(3)]
    models[1] = expect(200, api.put("/v1/models/listed:2/aliases/staging"))
    assert expect(200, api.get("/v1/models?name=listed&offset=1")) == {"items": models[1::-1], "total": 3}
