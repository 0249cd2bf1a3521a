"""POST /explain: the path in words, and contributions that add up to the answer."""

import math

import pytest
from pytest import approx

from app.explanations.schemas import Explanations
from tests.service.server import FLOWER, expect, refusal, warning_codes
from tests.service.test_explanations import MIXED

ROWS = [
    {"day": "2024-01-05", "open": True, "shop": "a", "size": 2},
    {"day": None, "open": None, "shop": "never seen", "size": None},
]


def explain(api, model, rows, **query):
    return api.post(f"/v1/models/{model['id']}/explain", json=rows, params=query)


@pytest.fixture(scope="module")
def mixed(api):
    return api.upload(MIXED)


@pytest.mark.parametrize(
    ("algorithm", "task", "scale"),
    [
        ("tree", "classification", "probability"),
        ("id3", "classification", "probability"),
        ("random_forest", "regression", "value"),
        ("extra_trees", "classification", "probability"),
        ("gradient_boosting", "regression", "value"),
        ("gradient_boosting", "classification", "logit"),
        ("logistic", "classification", "logit"),
    ],
)
def test_every_algorithm_explains_its_prediction(api, mixed, algorithm, task, scale):
    model = api.train(mixed, "y", algorithm=algorithm, task=task)
    reply, predicted = expect(200, explain(api, model, ROWS)), api.predict(model, ROWS)
    assert Explanations.model_validate(reply).model_dump(by_alias=True) == reply
    assert (reply["scale"], warning_codes(reply)) == (scale, ["unseen_level"])
    assert [item["prediction"] for item in reply["items"]] == predicted["predictions"]
    for row, item in enumerate(reply["items"]):
        assert item["base_value"] + sum(item["contributions"].values()) == approx(item["output"], abs=1e-12)
        assert list(item["contributions"]) == list(ROWS[0])
        if scale != "logit":
            assert item["output"] == (
                max(predicted["probabilities"][row]) if model["classes"] else item["prediction"]
            )
    for method in ("permutation", "shap"):
        assert len(api.read(model, "/importance", method=method)["items"]) == 4


@pytest.mark.parametrize("algorithm", ["gradient_boosting", "logistic"])
def test_two_classes_are_explained_in_log_odds(api, algorithm):
    dataset = api.upload("x,y\n" + "".join(f"{row},{int(row % 7 + row > 60)}\n" for row in range(120)))
    model = api.train(dataset, "y", algorithm=algorithm, class_names={"1": "late"})
    chances = api.predict(model, [{"x": 55}])["probabilities"][0]
    for written, position in [("0", 0), ("1.0", 1), ("0.00", 0), ("late", 1), ("LATE", 1)]:
        (item,) = expect(200, explain(api, model, [{"x": 55}], **{"class": written}))["items"]
        assert item["class"] == position
        assert item["output"] == approx(math.log(chances[position] / chances[1 - position]))
        assert item["base_value"] + item["contributions"]["x"] == approx(item["output"])


def test_the_path_is_told_in_the_files_own_words(api):
    lines = (
        ["No,2024-01-01,a"] * 3 + ["No,2024-01-03,a"] * 3 + ["Yes,2024-01-01,b"] * 2 + ["Yes,2024-01-03,c"]
    )
    model = api.train(api.upload("member,since,y\n" + "\n".join(lines)), "y", holdout=None)
    rows = [{"member": "Yes", "since": "2024-02-01"}, {"member": "Yes", "since": None}]
    late, unknown = (item["path"] for item in expect(200, explain(api, model, rows))["items"])
    assert late == [
        {"node": 0, "child": 2, "feature": "member", "value": True, "text": "member = Yes"},
        {"node": 2, "child": 4, "feature": "since", "value": "2024-02-01", "text": "since > 2024-01-02"},
    ]
    assert unknown[1] == {
        "node": 2,
        "child": 3,
        "feature": "since",
        "value": None,
        "text": "since is missing",
    }


def test_no_rows_get_no_items(api, iris_tree):
    assert expect(200, explain(api, iris_tree, []))["items"] == []


@pytest.mark.parametrize(("query", "said"), [({"class": "rose"}, "setosa"), ({"index": 1}, "index")])
def test_asking_about_what_is_not_there(api, iris_tree, query, said):
    assert said in refusal(422, explain(api, iris_tree, [FLOWER], **query))["detail"]


def test_too_much_work_is_refused(api, iris_tree):
    table = ",".join(FLOWER) + "\n" + "5,3,1,1\n" * 500_000
    problem = refusal(422, api.post(f"/v1/models/{iris_tree['id']}/explain", content=table))
    assert (problem["code"], "500,000" in problem["detail"]) == ("too_many_rows", True)
