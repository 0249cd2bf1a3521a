"""Figures from decision-tree tutorials, computed there with scikit-learn, reproduced over HTTP.

Where equal gains make a figure depend on the tie rule, the range is scikit-learn's over many seeds.
"""

import pandas as pd
import pytest
from pytest import approx
from sklearn import datasets

from tests.service.server import expect

WINE_HOLDOUT = {"test_size": 0.2, "stratify": False, "seed": 42}
CANCER_HOLDOUT = {"test_size": 0.25, "stratify": True, "seed": 42}
FIVE_FOLDS = {"folds": 5, "shuffle": False}


def upload_bundled(api, load):
    return api.upload(load(as_frame=True).frame.to_csv(index=False))


def children(nodes, node):
    by_id = {each["id"]: each for each in nodes}
    return [by_id[child] for child in node["children"]]


def importances(api, model):
    return {item["feature"]: item["importance"] for item in api.read(model, "/importance")["items"]}


def accuracy(model, part):
    return model["metrics"][part]["accuracy"]


@pytest.fixture(scope="module")
def cancer(api):
    return upload_bundled(api, datasets.load_breast_cancer)


@pytest.fixture(scope="module")
def wine(api, data_dir):
    return api.upload(data_dir / "wine.csv")


@pytest.mark.parametrize(
    ("criterion", "counts", "impurity"),
    [
        ("entropy", (3, 4, 3), 1.571),
        ("entropy", (7, 2, 1), 1.157),
        ("entropy", (1, 1, 98), 0.161),
        ("entropy", (4, 0), 0),
        ("entropy", (5, 5), 1),
        ("gini", (50, 50), 0.5),
        ("gini", (30, 70), 0.42),
        ("gini", (0, 100), 0),
        ("gini", (35, 35, 35), 0.667),
        ("gini", (0, 5, 35), 0.219),
    ],
)
def test_impurity(api, criterion, counts, impurity):
    dataset = api.upload("x,y\n" + "".join(f"1,class{label}\n" * count for label, count in enumerate(counts)))
    model = api.train(dataset, "y", holdout=None, params={"criterion": criterion})
    assert round(api.read(model, "/tree")["nodes"][0]["impurity"], 3) == impurity


def test_breast_cancer_top_of_the_tree(api, cancer):
    nodes = api.read(api.train(cancer, "target", holdout=CANCER_HOLDOUT), "/tree")["nodes"]
    root = nodes[0]
    small, large = children(nodes, root)
    assert (root["split"]["feature"], root["split"]["threshold"]) == ("worst radius", 16.795)
    assert [(node["value"], round(node["impurity"], 3)) for node in (root, small, large)] == [
        ([159, 267], 0.468),
        ([25, 259], 0.161),
        ([134, 8], 0.106),
    ]
    assert small["split"]["feature"] == "worst concave points"
    assert small["split"]["threshold"] == approx(0.136, abs=0.001)
    assert [node["value"] for node in children(nodes, small)] == [[4, 248], [21, 11]]


@pytest.mark.parametrize(
    ("params", "fewest", "most"),
    [
        ({}, 128, 135),
        ({"max_depth": 3}, 132, 135),
        ({"max_depth": 6, "min_samples_split": 20}, 132, 135),
        ({"max_depth": 7, "max_leaf_nodes": 10}, 131, 136),
        ({"max_depth": 7, "max_features": 0.8}, 125, 138),
    ],
)
def test_breast_cancer_test_rows(api, cancer, params, fewest, most):
    model = api.train(cancer, "target", holdout=CANCER_HOLDOUT, params=params)
    assert fewest <= round(accuracy(model, "test") * 143) <= most
    if "max_leaf_nodes" in params:
        assert len(api.read(model, "/tree")["nodes"]) == 19


def test_iris(api, iris):
    model = api.train(
        iris,
        "species",
        features=["petal_length", "petal_width"],
        holdout={"test_size": 0.3, "stratify": True, "seed": 1},
        params={"max_depth": 4},
    )
    nodes = api.read(model, "/tree")["nodes"]
    setosa, others = children(nodes, nodes[0])
    short, long = children(nodes, others)
    assert [node["value"] for node in (nodes[0], setosa, others, short, long)] == [
        [35, 35, 35],
        [35, 0, 0],
        [0, 35, 35],
        [0, 30, 0],
        [0, 5, 35],
    ]
    assert [(node["split"]["feature"], node["split"]["threshold"]) for node in (others, long)] == [
        ("petal_length", 4.75),
        ("petal_width", 1.75),
    ]


def test_wine_of_178_rows(api):
    holdout = {"test_size": 0.25, "stratify": False, "seed": 0}
    model = api.train(upload_bundled(api, datasets.load_wine), "target", holdout=holdout)
    assert len(api.read(model, "/tree")["nodes"]) == 13
    assert 0.8618 <= round(model["metrics"]["test"]["f1_macro"], 4) <= 0.9538


def test_the_published_confusion_matrix_gives_the_published_report(api):
    matrix = [[14, 2, 0], [0, 20, 1], [0, 0, 8]]
    echo = api.train(api.upload("x,y\n0,0\n1,1\n2,2\n"), "y", task="classification", holdout=None)
    rows = [{"x": x, "y": y} for y, row in enumerate(matrix) for x, n in enumerate(row) for _ in range(n)]
    metrics = expect(200, api.post(f"/v1/models/{echo['id']}/evaluate", json=rows))
    assert metrics["confusion_matrix"] == matrix
    assert (round(metrics["accuracy"], 2), round(metrics["f1_macro"], 4)) == (0.93, 0.9349)
    assert [round(each["precision"], 2) for each in metrics["per_class"]] == [1.00, 0.91, 0.89]
    assert [round(each["recall"], 2) for each in metrics["per_class"]] == [0.88, 0.95, 1.00]


def test_wine_depth_three(api, wine):
    model = api.train(wine, "class", holdout=WINE_HOLDOUT, params={"max_depth": 3})
    assert (model["task"], model["classes"], model["warnings"]) == ("classification", [0, 1], [])
    assert (round(accuracy(model, "train"), 6), round(accuracy(model, "test"), 6)) == (0.845488, 0.841538)
    assert [(name, round(share, 6)) for name, share in importances(api, model).items()] == [
        ("sugar", 0.868629),
        ("alcohol", 0.123456),
        ("pH", 0.007914),
    ]
    nodes = api.read(model, "/tree")["nodes"]
    dry, sweet = children(nodes, nodes[0])
    assert (round(nodes[0]["impurity"], 3), dry["n_samples"], sweet["n_samples"]) == (0.367, 2922, 2275)
    middling = children(nodes, dry)[1]
    assert [(node["split"]["feature"], node["split"]["threshold"]) for node in (nodes[0], dry, middling)] == [
        ("sugar", 4.325),
        ("sugar", 1.625),
        ("alcohol", 11.025),
    ]
    red = children(nodes, middling)[0]
    assert red["value"] == [798, 343]
    assert [node for node in nodes if not node["split"] and node["prediction"] == 0] == [red]


def test_wine_has_one_rule_for_red(api, wine):
    names = {"0": "red", "1": "white"}
    model = api.train(wine, "class", holdout=WINE_HOLDOUT, params={"max_depth": 3}, class_names=names)
    for collapse, n_rules in [(False, 8), (True, 4)]:
        rules = api.read(model, "/rules", collapse=collapse)
        (red,) = [rule for rule in rules["items"] if rule["prediction"] == 0]
        assert (
            red["text"].replace(" (or missing)", "")
            == "IF 1.625 < sugar <= 4.325 AND alcohol <= 11.025 THEN class = red"
        )
        assert (red["value"], red["n_samples"], rules["total"]) == ([798, 343], 1141, n_rules)
        assert (red["support"], red["confidence"]) == approx((1141 / 5197, 798 / 1141))


def test_wine_on_standardised_columns_has_the_same_partition(api, wine):
    frame = pd.DataFrame(expect(200, api.get(f"/v1/datasets/{wine['id']}/rows?limit=10000"))["items"])
    features = frame.drop(columns="class")
    scaled = ((features - features.mean()) / features.std()).assign(**{"class": frame["class"]})
    partitions = []
    for dataset in (wine, api.upload(scaled.to_csv(index=False))):
        model = api.train(dataset, "class", holdout=WINE_HOLDOUT, params={"max_depth": 3})
        partitions.append([node["value"] for node in api.read(model, "/tree")["nodes"]])
    assert partitions[0] == partitions[1]


def test_wine_without_limits(api, wine):
    model = api.train(wine, "class", holdout=WINE_HOLDOUT)
    assert round(accuracy(model, "train"), 6) == 0.996921
    assert accuracy(model, "test") == approx(0.859, abs=0.01)


@pytest.mark.parametrize(
    ("algorithm", "cv", "mean", "within"),
    [
        ("tree", FIVE_FOLDS, 0.8553, 0.006),
        ("tree", {"folds": 10, "shuffle": True, "seed": 42}, 0.8574, 0.006),
        ("extra_trees", FIVE_FOLDS, 0.8888, 0.008),
        ("gradient_boosting", FIVE_FOLDS, 0.8801, 0.008),
    ],
)
def test_wine_cross_validation(api, wine, algorithm, cv, mean, within):
    validation = api.train(wine, "class", algorithm=algorithm, holdout=WINE_HOLDOUT, cv=cv)["metrics"]["cv"]
    assert len(validation["scores"]) == cv["folds"]
    assert validation["mean"] == approx(mean, abs=within)


def test_wine_grid_search(api, wine):
    space = {
        "min_impurity_decrease": {"range": [0.0001, 0.001, 0.0001]},
        "max_depth": {"range": [5, 20, 1]},
        "min_samples_split": {"range": [2, 100, 10]},
    }
    search = api.search(wine, "class", holdout=WINE_HOLDOUT, cv=FIVE_FOLDS, strategy="grid", space=space)
    assert search["n_candidates"] == 1350
    assert search["best_score"] == approx(0.8684, abs=0.003)


def test_wine_random_search(api, wine):
    space = {
        "min_impurity_decrease": {"uniform": [0.0001, 0.0011]},
        "max_depth": {"randint": [20, 50]},
        "min_samples_split": {"randint": [2, 25]},
        "min_samples_leaf": {"randint": [1, 25]},
    }
    search = api.search(
        wine,
        "class",
        holdout=WINE_HOLDOUT,
        cv=FIVE_FOLDS,
        strategy="random",
        n_iter=100,
        seed=42,
        space=space,
    )
    assert search["n_candidates"] == 100
    assert search["best_score"] == approx(0.8695, abs=0.01)
    assert accuracy(api.read({"id": search["model_id"]}), "test") == approx(0.86, abs=0.01)


def test_wine_random_forest(api, wine):
    model = api.train(wine, "class", algorithm="random_forest", holdout=WINE_HOLDOUT, cv=FIVE_FOLDS)
    validation = model["metrics"]["cv"]
    scores = [sum(validation["train_scores"]) / 5, validation["mean"], accuracy(model, "oob")]
    assert scores == approx([0.9974, 0.8905, 0.8934], abs=0.006)
    assert importances(api, model) == approx({"alcohol": 0.232, "sugar": 0.5, "pH": 0.268}, abs=0.015)


def test_wine_logistic(api, wine):
    model = api.train(wine, "class", algorithm="logistic", holdout=WINE_HOLDOUT)
    assert [accuracy(model, "train"), accuracy(model, "test")] == approx([0.7808, 0.7777], abs=0.002)
    (white,) = model["coefficients"]
    assert [term["coefficient"] for term in white["terms"]] == approx([0.513, 1.673, -0.688], abs=0.002)
    assert white["intercept"] == approx(1.818, abs=0.002)


def test_play_tennis(api, data_dir):
    model = api.train(api.upload(data_dir / "play_tennis.csv"), "Play", algorithm="id3", holdout=None)
    nodes = api.read(model, "/tree")["nodes"]
    assert len(nodes[0]["children"]) == 3
    assert sum(node["split"] is None for node in nodes) == 5
    assert accuracy(model, "train") == 1
    splits = api.read(model, "/tree/nodes/0/splits")
    assert round(splits["impurity"], 3) == 0.940
    assert [(item["feature"], round(item["gain"], 3)) for item in splits["items"]] == [
        ("Outlook", 0.247),
        ("Humidity", 0.152),
        ("Windy", 0.048),
        ("Temperature", 0.029),
    ]
