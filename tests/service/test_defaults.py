"""What training does unasked with a table as it comes, and how it says so."""

import numpy as np
import polars as pl
import pytest

from tests.service.server import expect, refusal, warning_codes

N_ROWS = 200


def train_on(api, columns, target="y", **request):
    table = pl.DataFrame({name: list(values) for name, values in columns.items()}).write_csv()
    return api.train(api.upload(table, header=True), target, **request)


def ordinary(seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=N_ROWS)
    return {"x": x, "y": np.where(x + rng.normal(size=N_ROWS) > 0, "up", "down").tolist()}


def feature_names(model):
    return [feature["name"] for feature in model["features"]]


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        (["0.0", "1.0"], [0, 1]),
        (["30", "-1", "7"], [-1, 7, 30]),
        (["Yes", "No"], ["No", "Yes"]),
        (["oak", "ash"], ["ash", "oak"]),
        (["0.5", "1.5"], None),
        ([str(number) for number in range(30)], None),
    ],
)
def test_the_task_is_inferred_and_labels_come_back_as_written(api, written, classes):
    table = "x,y\n" + "".join(f"{x},{label}\n" for x, label in enumerate(written)) * 3
    model = api.train(api.upload(table), "y", holdout=None)
    assert (model["task"], model["classes"]) == ("classification" if classes else "regression", classes)
    predictions = api.predict(model, [{"x": x} for x in range(len(written))])["predictions"]
    assert sorted(predictions) == (classes or sorted(map(float, written)))
    assert (
        expect(200, api.post(f"/v1/models/{model['id']}/evaluate", content=table)).get(
            "accuracy" if classes else "r2"
        )
        == 1
    )


def test_a_few_whole_amounts_that_never_repeat_are_not_classes(api):
    assert train_on(api, {"x": [1, 2, 3, 4], "y": [120, 340, 410, 900]}, holdout=None)["task"] == "regression"


def test_rows_without_a_target_are_left_out(api):
    model = api.train(api.upload("x,y\n1,a\n2,\n3,b\n4,\n"), "Y", holdout=None)
    assert warning_codes(model) == ["rows_without_target"]
    assert "2 rows" in model["warnings"][0]["message"]
    assert api.read(model, "/tree")["nodes"][0]["n_samples"] == 2


@pytest.mark.parametrize(
    ("name", "values", "is_identifier"),
    [
        ("customer", [f"c-{row}" for row in range(N_ROWS)], True),
        ("customer", [f"c-{row % 196}" for row in range(N_ROWS)], True),
        ("town", [f"t-{row % 100}" for row in range(N_ROWS)], False),
        ("", range(N_ROWS), True),
        ("Unnamed: 0", range(N_ROWS), True),
        ("id", range(1, N_ROWS + 1), True),
        ("PassengerId", range(N_ROWS, 0, -1), True),
        ("row_number", range(1, N_ROWS + 1), True),
        ("Serial No.", range(1, N_ROWS + 1), True),
        ("index", np.arange(N_ROWS, dtype=float), True),
        ("day", range(1, N_ROWS + 1), False),
        ("userid", range(N_ROWS), True),
        ("paid", range(N_ROWS), False),
        ("width", range(N_ROWS), False),
        ("store_id", [row % 20 for row in range(N_ROWS)], False),
    ],
)
def test_row_identifiers_are_left_out(api, name, values, is_identifier):
    model = train_on(api, {name: values} | ordinary())
    assert (feature_names(model) == ["x"]) == is_identifier
    assert warning_codes(model) == ["identifier_left_out"] * is_identifier


def test_an_identifier_is_used_when_named_or_alone(api):
    columns = {"id": range(N_ROWS)} | ordinary()
    assert feature_names(train_on(api, columns, features=["ID", "x"])) == ["id", "x"]
    assert feature_names(train_on(api, columns, ignore=["x"])) == ["id"]


def test_a_row_count_is_recognised_when_some_rows_have_no_target(api):
    columns = {"id": range(N_ROWS)} | ordinary()
    columns["y"][5] = None
    assert feature_names(train_on(api, columns)) == ["x"]


@pytest.mark.parametrize(
    ("target", "leak"),
    [
        ("y", lambda y, rng: [label.upper() for label in y]),
        ("y", lambda y, rng: [(label == "up") + rng.random() / 2 for label in y]),
        ("y", lambda y, rng: [rng.random() if label == "up" else None for label in y]),
        ("x", lambda x, rng: np.exp(-x)),
        ("x", lambda x, rng: 1e200 * (x + rng.normal(size=N_ROWS) / 20)),
    ],
)
def test_a_feature_that_gives_the_target_away_is_pointed_out_and_kept(api, target, leak):
    columns = ordinary()
    model = train_on(api, columns | {"hindsight": leak(columns[target], np.random.default_rng(1))}, target)
    assert warning_codes(model) == ["possible_leak"]
    assert "hindsight" in model["warnings"][0]["message"]
    assert "hindsight" in feature_names(model)


def test_a_file_sorted_by_a_lopsided_target_is_no_leak(api):
    columns = {"same": [1] * 2000, "coin": [0, 1] * 1000, "y": ["rare"] * 30 + ["usual"] * 1970}
    assert warning_codes(train_on(api, columns)) == []


@pytest.mark.parametrize(
    "name", ["*", "^x.*$", "a.b", "'; DROP TABLE models; --", "<b>x</b>", "value", "literal"]
)
@pytest.mark.parametrize("role", ["feature", "target", "weight"])
def test_a_column_name_is_only_ever_text(api, name, role):
    names = {"feature": "x", "target": "y", "weight": "w"} | {role: name}
    columns = dict(
        zip(names.values(), ([1, 2, 3, 8, 9], ["a", "a", None, "b", "b"], [1, 2, 1, 0, 1]), strict=True)
    )
    model = train_on(api, columns, names["target"], weight=names["weight"], holdout=None)
    assert feature_names(model) == [names["feature"]]
    assert api.predict(model, [{names["feature"]: 9}])["predictions"] == ["b"]
    assert api.read(model, "/tree/nodes/0/splits")["items"][0]["feature"] == names["feature"]


def test_weight_two_is_a_repeated_row_and_weight_zero_is_no_row(api):
    weighted = api.train(api.upload("x,w,y\n1,2,a\n2,1,b\n3,0,c\n4,1,b\n"), "y", weight="w", holdout=None)
    repeated = api.train(api.upload("x,y\n1,a\n1,a\n2,b\n4,b\n"), "y", holdout=None)
    assert weighted["classes"] == ["a", "b"]
    values = [[node["value"] for node in api.read(model, "/tree")["nodes"]] for model in (weighted, repeated)]
    assert values[0] == values[1]


@pytest.mark.parametrize(
    ("table", "changes", "said"),
    [
        ("x,w,y\n1,1,a\n2,-1,b\n", {"weight": "w"}, "Row 2 of 'w' holds -1"),
        ("x,w,y\n1,,a\n2,1,b\n", {"weight": "w"}, "Row 1 of 'w' is empty"),
        ("x,w,y\n1,0,a\n2,0,b\n", {"weight": "w"}, "Every weight"),
        ("x,w,y\n1,big,a\n2,small,b\n", {"weight": "w"}, "must hold numbers"),
        ("x,y\n1,\n2,\n", {}, "No row has a value"),
        ("x,y\n1,2024-01-01\n2,2024-01-02\n", {}, "dates"),
        ("x,y\n1,-1.5\n2,2.5\n", {"params": {"criterion": "poisson"}}, "poisson"),
        ("x,y\n1,a\n", {"holdout": {}}, "test_size"),
        pytest.param(
            "x,y\n" + "".join(f"1,n{row}\n" for row in range(1001)), {}, "1,001 classes", id="classes"
        ),
    ],
)
def test_a_table_that_cannot_be_learnt_from_is_refused(api, table, changes, said):
    request = {"dataset_id": api.upload(table)["id"], "target": "y", "holdout": None} | changes
    before = api.count("models")
    assert said in refusal(422, api.post("/v1/models", json=request))["detail"]
    assert api.count("models") == before


def test_regression_asked_to_stratify_draws_at_random_and_says_so(api):
    asked, plain = (train_on(api, ordinary(), "x", holdout={"stratify": each}) for each in (True, False))
    assert (asked["metrics"], asked["holdout"]) == (plain["metrics"], plain["holdout"])
    assert warning_codes(asked) == ["not_stratified"]


def test_null_leaves_a_field_at_its_default(api):
    model = train_on(api, ordinary(), params=None, ignore=None, class_names=None, cv=None)
    assert model["metrics"] == train_on(api, ordinary())["metrics"]


def test_features_and_labels_are_found_in_another_letter_case(api):
    params = {"monotonic_cst": {"X": 1}, "class_weight": {"UP": 2}}
    model = train_on(api, ordinary(), params=params, class_names={"Down": "fell"})
    assert (model["params"]["monotonic_cst"], model["params"]["class_weight"]) == ({"x": 1}, {"up": 2})
    assert model["class_names"] == {"down": "fell"}


def test_dates_are_classes_when_asked(api):
    table = "x,y\n1,13/01/2024\n2,01/02/2024\n"
    model = api.train(api.upload(table), "y", task="classification", holdout=None)
    assert api.predict(model, [{"x": 2}])["predictions"] == ["2024-02-01"]
    assert expect(200, api.post(f"/v1/models/{model['id']}/evaluate", content=table))["accuracy"] == 1
