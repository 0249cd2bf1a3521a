"""Public tables train just as they were downloaded, and the same files go back in for predictions."""

import pytest

from tests.service.server import expect, warning_codes


@pytest.mark.parametrize(
    ("file", "target", "metric", "at_least", "left_out"),
    [
        ("titanic.csv", "Survived", "accuracy", 0.74, {"PassengerId", "Name"}),
        ("adult-train.csv", "column_15", "accuracy", 0.84, set()),
        ("german_credit.csv", "default", "accuracy", 0.62, set()),  # scikit-learn: 0.628 on these rows
        ("telco_churn.csv", "Churn", "accuracy", 0.76, {"customerID"}),
        ("penguins.csv", "species", "accuracy", 0.92, set()),
        ("taxis.csv", "fare", "r2", 0.9, set()),
        ("california_housing.csv", "median_house_value", "r2", 0.6, set()),
    ],
)
def test_a_raw_table_trains_and_predicts(api, data_dir, file, target, metric, at_least, left_out):
    dataset = api.upload(data_dir / file)
    model = api.train(dataset, target, params={"max_depth": 6})
    assert model["metrics"]["test"][metric] >= at_least
    unused = {column["name"] for column in dataset["columns"]} - {each["name"] for each in model["features"]}
    assert unused == left_out | {target}
    assert ("possible_leak" in warning_codes(model)) == (file == "taxis.csv")

    content = (data_dir / file).read_bytes()
    whole = expect(200, api.post(f"/v1/models/{model['id']}/predict", content=content))["predictions"]
    assert len(whole) == dataset["n_rows"]
    rows = expect(200, api.get(f"/v1/datasets/{dataset['id']}/rows?limit=25"))["items"]
    assert [api.predict(model, [row])["predictions"][0] for row in rows] == whole[:25]
    assert expect(200, api.post(f"/v1/models/{model['id']}/evaluate", content=content))[metric] >= at_least


def test_taxi_rides_without_a_payment_are_left_out(api, data_dir):
    model = api.train(api.upload(data_dir / "taxis.csv"), "payment", holdout=None, params={"max_depth": 3})
    assert "rows_without_target" in warning_codes(model)
    assert api.read(model, "/tree")["nodes"][0]["n_samples"] == 6433 - 44
