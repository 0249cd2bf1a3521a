"""The tree, its splits, its pruning and the importances."""

import pandas as pd
import pytest
from pytest import approx

from app.explanations.schemas import Pruning, Splits, Tree
from tests.service.server import IRIS, refusal

MIXED = "day,open,shop,size,y\n" + "".join(
    f"2024-01-{1 + row % 28:02},{row % 2 == 0},{'abc'[row % 3]},{row % 5 or ''},{row * row % 7 % 3}\n"
    for row in range(120)
)


def get(api, model, path):
    return api.get(f"/v1/models/{model['id']}/{path}")


@pytest.mark.parametrize(("algorithm", "task"), [("tree", None), ("tree", "regression"), ("id3", None)])
def test_the_replies_are_as_the_schema_describes_them(api, algorithm, task):
    model = api.train(api.upload(MIXED), "y", algorithm=algorithm, task=task)
    for path, schema in [("/tree", Tree), ("/tree/nodes/0/splits", Splits), ("/pruning", Pruning)]:
        reply = api.read(model, path)
        assert schema.model_validate(reply).model_dump(exclude_unset=True) == reply


def test_the_best_split_of_every_node_is_the_one_it_made(api, iris_tree):
    for node in api.read(iris_tree, "/tree")["nodes"]:
        if node["split"]:
            splits = api.read(iris_tree, f"/tree/nodes/{node['id']}/splits")
            best = splits["items"][0]
            assert splits["impurity"] == approx(node["impurity"])
            assert (best["feature"], best["split"]["threshold"]) == (
                node["split"]["feature"],
                node["split"]["threshold"],
            )
            assert best["gain"] == approx(splits["impurity"] - best["children_impurity"])


def test_the_table_uploaded_again_stands_in_for_the_models_dataset(api, iris_tree):
    again = api.upload(pd.read_csv(IRIS).iloc[:, ::-1].to_csv(index=False))
    for path in ("/tree/nodes/2/splits", "/pruning"):
        assert api.read(iris_tree, path, dataset_id=again["id"]) == api.read(iris_tree, path)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda table: table.drop(columns="petal_width"), "petal_width"),
        (lambda table: table.assign(petal_width="wide"), "not the rows"),
        (lambda table: table.assign(species="rose"), "not the rows"),
    ],
)
def test_another_dataset_must_fit_the_model(api, iris_tree, change, said):
    other = api.upload(change(pd.read_csv(IRIS)).to_csv(index=False))
    assert (
        said in refusal(422, get(api, iris_tree, f"tree/nodes/0/splits?dataset_id={other['id']}"))["detail"]
    )


def test_the_pruning_path_runs_from_the_whole_tree_to_its_root(api, iris, iris_tree):
    steps = api.read(iris_tree, "/pruning")["items"]
    n_leaves = sum(node["split"] is None for node in api.read(iris_tree, "/tree")["nodes"])
    assert (steps[0]["leaves"], steps[-1]["leaves"]) == (n_leaves, 1)
    assert isinstance(api.train(iris, "species", params={"ccp_alpha": "cv"})["params"]["ccp_alpha"], float)


def test_each_tree_of_a_forest_can_be_read_to_a_depth(api, iris):
    forest = api.train(iris, "species", algorithm="random_forest", params={"n_estimators": 3})
    first, last = (api.read(forest, "/tree", index=index, max_depth=1)["nodes"] for index in (0, 2))
    assert first != last
    assert [node["depth"] for node in last] == [0, 1, 1]
    assert api.read(forest, "/tree/nodes/0/splits", index=2)["impurity"] == approx(last[0]["impurity"])
    shares = [item["importance"] for item in api.read(forest, "/importance")["items"]]
    assert (sum(shares), shares) == (approx(1), sorted(shares, reverse=True))


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("tree?index=1", "index"),
        ("tree?format=gif", "format"),
        ("tree/nodes/999/splits", "999"),
        ("importance?method=x", "method"),
    ],
)
def test_asking_for_what_is_not_there(api, iris_tree, path, said):
    assert said in refusal(422, get(api, iris_tree, path))["detail"]


def test_a_question_that_takes_too_long_is_dropped(api, iris_tree):
    assert refusal(503, get(api, iris_tree, "pruning?wait=0"))["code"] == "timed_out"


def test_a_logistic_model_is_no_tree(api, iris):
    model = api.train(iris, "species", algorithm="logistic")
    for path in ("tree", "tree/nodes/0/splits", "pruning", "importance"):
        assert refusal(422, get(api, model, path))["code"] == "not_a_tree"
