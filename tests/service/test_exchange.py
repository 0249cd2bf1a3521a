"""Models leave the service as files and come back as versions."""

import base64
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import engine
from engine.model.format import dumps, loads
from tests.service.server import FLOWER, IRIS, expect, refusal, warning_codes


def exported(api, model, format="namu"):
    reply = api.get(f"/v1/models/{model['id']}/export", params={"format": format})
    assert reply.status_code == 200, reply.text
    return reply.content


def imported(api, data, **query):
    return expect(201, api.post("/v1/models/import", content=data, params=query))


@pytest.mark.parametrize("algorithm", ["tree", "id3", "random_forest", "gradient_boosting", "logistic"])
def test_an_imported_model_answers_as_its_original(api, iris, algorithm):
    original = api.train(iris, "species", algorithm=algorithm, class_names={"setosa": "Bristly"})
    data = exported(api, original)
    copy = imported(api, data)
    assert (copy["status"], copy["aliases"], warning_codes(copy)) == ("ready", ["production"], ["imported"])
    for field in ("algorithm", "target", "classes", "class_names", "features", "params", "holdout"):
        assert copy[field] == original[field]
    assert copy["coefficients"] == original["coefficients"]
    assert api.predict(copy, [FLOWER])["probabilities"] == api.predict(original, [FLOWER])["probabilities"]
    assert exported(api, copy) == data


def test_an_import_is_the_next_version_and_takes_no_traffic(api, iris_tree):
    data = exported(api, iris_tree)
    first = imported(api, base64.encodebytes(data), name="붓꽃 v.2")
    second = api.post("/v1/models/import", params={"name": "붓꽃 v.2"}, files={"file": data})
    assert (first["version"], expect(201, second)["version"], second.json()["aliases"]) == (1, 2, [])
    assert api.get(f"{second.headers['location']}/export").headers["content-disposition"] == (
        "attachment; filename=\"___v_2_v2.namu\"; filename*=UTF-8''%EB%B6%93%EA%BD%83_v_2_v2.namu"
    )


def test_what_needs_rows_needs_the_table_again(api, iris, iris_tree):
    copy, path = imported(api, exported(api, iris_tree)), "/tree/nodes/0/splits"
    assert refusal(409, api.get(f"/v1/models/{copy['id']}{path}"))["code"] == "dataset_gone"
    assert api.read(copy, path, dataset_id=iris["id"]) == api.read(iris_tree, path)


@pytest.mark.parametrize("labels", [["a", "b"], [False, True], [3, 7], [0.0, 1.0]])
def test_an_estimators_file_is_served(api, labels, tmp_path):
    X = pl.read_csv(IRIS).rename({"species": "target"})
    y = np.array(labels)[(X["sepal_width"] > 3).to_numpy().astype(int)]
    engine.DecisionTreeClassifier().fit(X, y).save(tmp_path / "tree.namu")
    model = imported(api, (tmp_path / "tree.namu").read_bytes())
    assert api.predict(model, X.to_dicts())["predictions"] == y.tolist()
    rows = X.with_columns(pl.Series(model["target"], y)).write_csv()
    assert expect(200, api.post(f"/v1/models/{model['id']}/evaluate", content=rows))["accuracy"] == 1


def test_an_estimator_fitted_on_arrays_takes_a_file_with_no_header(api, tmp_path):
    engine.DecisionTreeRegressor().fit([[0, 5], [1, 5]], [2.5, 3.5]).save(tmp_path / "tree.namu")
    model = imported(api, (tmp_path / "tree.namu").read_bytes())
    reply = expect(200, api.post(f"/v1/models/{model['id']}/predict", content="1,5\n0,5\n"))
    assert reply["predictions"] == [3.5, 2.5]


def test_the_services_file_loads_in_python_with_its_threshold(api, tmp_path):
    rows = pl.read_csv(IRIS).filter(pl.col("species") != "setosa")
    served = api.train(api.upload(rows.write_csv()), "species", algorithm="extra_trees", threshold=0.02)
    (tmp_path / "iris.namu").write_bytes(data := exported(api, served))
    forest, reply = engine.load(tmp_path / "iris.namu"), api.predict(served, rows.to_dicts())
    assert forest.predict(rows).tolist() == reply["predictions"]
    assert forest.predict_proba(rows).tolist() == reply["probabilities"]
    assert imported(api, data)["threshold"] == 0.02
    assert forest.fit(rows.drop("species"), rows["species"]).score(rows, rows["species"]) == 1


def test_an_unsound_file_is_refused_and_leaves_nothing(api, iris_tree):
    data, before = exported(api, iris_tree), api.count("models")
    model = loads(data)
    table = model.metadata["table_format"]
    changes = [
        {"target": 3},
        {"target": "sepal_length"},
        {"weight": "absent"},
        {"class_names": {"rose": "Rose"}},
        {"holdout": {"test_size": -1}},
        {"table_format": table | {"columns": table["columns"][1:]}},
        {"table_format": table | {"columns": [each | {"type": "category"} for each in table["columns"]]}},
        {"table_format": table | {"header_rows": 10**9}},
    ]
    files = [b"", IRIS.read_bytes(), data[:-1], base64.b64encode(data)[:41]]
    files += [dumps(replace(model, metadata=model.metadata | change)) for change in changes]
    files += [
        dumps(replace(model, params={"max_depth": "deep"})),
        dumps(replace(model, algorithm="logistic")),
    ]
    for file in files:
        assert refusal(422, api.post("/v1/models/import", content=file))["code"] == "invalid_model"
    refusal(422, api.post("/v1/models/import", content=data, params={"name": 'a"b'}))
    assert api.count("models") == before
