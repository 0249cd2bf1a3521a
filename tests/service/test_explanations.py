"""The tree, its rules, splits and pruning, the importances and partial dependence."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from app.explanations.schemas import Dependence, Importances, Pruning, Rule, Splits, Tree
from app.schemas import Page
from tests.service.server import IRIS, expect, refusal, warning_codes

MIXED = "day,open,shop,size,y\n" + "".join(
    f"2024-01-{1 + row % 28:02},{row % 2 == 0},{'abc'[row % 3]},{row % 5 or ''},{row * row % 7 % 3}\n"
    for row in range(120)
)


def get(api, model, path):
    return api.get(f"/v1/models/{model['id']}/{path}")


@pytest.mark.parametrize(("algorithm", "task"), [("tree", None), ("tree", "regression"), ("id3", None)])
def test_the_replies_are_as_the_schema_describes_them(api, algorithm, task):
    model = api.train(api.upload(MIXED), "y", algorithm=algorithm, task=task)
    for path, schema in [
        ("tree", Tree),
        ("tree/nodes/0/splits", Splits),
        ("pruning", Pruning),
        ("rules", Page[Rule]),
        *((f"importance?method={method}", Importances) for method in ("impurity", "permutation", "shap")),
        *((f"partial-dependence?feature={name}", Dependence) for name in ("day", "open", "shop", "size")),
    ]:
        reply = expect(200, get(api, model, path))
        assert schema.model_validate(reply).model_dump(exclude_unset=True, by_alias=True) == reply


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
        ("rules?index=1", "index"),
        ("importance?method=x", "method"),
        ("importance?repeats=9", "permutation"),
        ("importance?method=permutation&scoring=r2", "accuracy"),
        ("partial-dependence", "feature"),
        ("partial-dependence?feature=petal_lenght", "petal_length"),
        ("partial-dependence?feature=petal_length&class=rose", "setosa"),
    ],
)
def test_asking_for_what_is_not_there(api, iris_tree, path, said):
    assert said in refusal(422, get(api, iris_tree, path))["detail"]


def test_a_question_that_takes_too_long_is_dropped(api, iris_tree):
    assert refusal(409, get(api, iris_tree, "pruning?wait=0"))["code"] == "timed_out"


def test_a_logistic_model_is_no_tree(api, iris):
    model = api.train(iris, "species", algorithm="logistic")
    for path in ("tree", "tree/nodes/0/splits", "tree?format=png", "rules", "pruning", "importance"):
        assert refusal(422, get(api, model, path))["code"] == "not_a_tree"


def test_rules_come_in_pages_the_widest_first(api, iris_tree):
    every = api.read(iris_tree, "/rules")
    supports = [rule["support"] for rule in every["items"]]
    assert (sum(supports), supports) == (approx(1), sorted(supports, reverse=True))
    assert api.read(iris_tree, "/rules", offset=1, limit=2) == every | {"items": every["items"][1:3]}


def test_permutation_is_judged_on_the_held_out_rows(api, iris, iris_tree):
    reply = api.read(iris_tree, "/importance", method="permutation", repeats=4)
    test = iris_tree["metrics"]["test"]
    assert (reply["rows"], reply["n_rows"], reply["score"]) == ("test", test["n_rows"], test["accuracy"])
    first = reply["items"][0]
    assert first["feature"].startswith("petal")
    assert (first["importance"], first["std"]) == approx(
        (np.mean(first["repeats"]), np.std(first["repeats"]))
    )
    assert (len(first["repeats"]), reply["warnings"]) == (4, [])

    table = pd.read_csv(IRIS)
    again, others = (
        api.upload(each.to_csv(index=False))["id"] for each in (table, table.assign(petal_width=0.5))
    )
    assert api.read(iris_tree, "/importance", method="permutation", repeats=4, dataset_id=again) == reply
    assert api.read(iris_tree, "/importance", method="permutation", dataset_id=others)["n_rows"] == 150

    unjudged = api.read(api.train(iris, "species", holdout=None), "/importance", method="permutation")
    assert (unjudged["rows"], unjudged["n_rows"], warning_codes(unjudged)) == (
        "training",
        150,
        ["no_holdout"],
    )


def test_partial_dependence_is_the_mean_prediction(api, iris_tree):
    table = pd.read_csv(IRIS)
    reply = api.read(iris_tree, "/partial-dependence", feature="PETAL_width", points=4)
    for point in reply["items"]:
        rows = table.assign(petal_width=point["value"]).to_dict("records")
        assert point["average"] == approx(np.mean(api.predict(iris_tree, rows)["probabilities"], axis=0))
    one = api.read(
        iris_tree, "/partial-dependence", feature="petal_width", points=4, **{"class": "virginica"}
    )
    assert [each["average"] for each in one["items"]] == [each["average"][2:] for each in reply["items"]]
    assert (len(reply["items"]), one["classes"]) == (4, ["virginica"])


def test_any_dataset_with_the_columns_stands_in_for_one_that_is_gone(api):
    """On its own, the second table reads as a boolean and a number."""
    answers = [("Yes", "7", "a"), ("No", "8", "b"), ("Maybe", "x", "b"), ("Yes", "8", "b")] * 10
    dataset = api.upload("said,code,y\n" + "".join(",".join(row) + "\n" for row in answers))
    model = api.train(dataset, "y")
    api.delete(f"/v1/datasets/{dataset['id']}")
    for path in (
        "importance?method=shap",
        "importance?method=permutation",
        "partial-dependence?feature=code",
    ):
        assert refusal(409, get(api, model, path))["code"] == "dataset_gone"

    other = api.upload("CODE,said,extra,y\n7,Yes,1,a\n8,No,2,b\n8,Yes,3,b\n7,Yes,4,c\n7,Yes,5,\n")["id"]
    reply = api.read(model, "/importance", method="permutation", dataset_id=other)
    assert (reply["rows"], reply["n_rows"], reply["score"]) == ("dataset", 3, 1)
    assert warning_codes(reply) == ["rows_without_target", "unknown_class"]

    unlabelled = api.upload("code,said\n7,Yes\n8,No\n")["id"]
    reply = api.read(model, "/partial-dependence", feature="said", dataset_id=unlabelled)
    assert ([point["value"] for point in reply["items"]], reply["warnings"]) == (["No", "Yes"], [])
    assert api.read(model, "/importance", method="shap", dataset_id=unlabelled, max_rows=1)["n_rows"] == 1
    problem = refusal(422, get(api, model, f"importance?method=permutation&dataset_id={unlabelled}"))
    assert "'y'" in problem["detail"]
