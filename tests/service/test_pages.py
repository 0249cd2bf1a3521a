"""The pages, as a browser without scripts would use them."""

import json
import re
import shlex
from html import unescape

import numpy as np
import pytest

from app.typed_values import value_of, values_of
from app.web import charts
from app.web.datasets import EXAMPLE
from app.web.wording import score
from engine.params import PARAMS
from tests.service.server import IRIS, eventually, expect, noise

MARKUP = "<b>x</b>"
AWKWARD = f'{MARKUP},"it\'s\nlong",when,member,y\n' + "".join(
    f"{n % 7 if n % 11 else ''},{['<b>a', 'b $(c)', 'IF x THEN y'][n % 3]},2024-01-{n % 28 + 1:02},"
    f"{['No', 'Yes'][n % 2]},{['<b>low', 'high'][n % 7 > 3]}\n"
    for n in range(120)
)


def html(response, status=200):
    assert response.status_code == status, response.text
    assert response.headers["content-security-policy"].startswith("default-src 'none'")
    assert "<b>" not in response.text
    return response.text


def words(page):
    return " ".join(unescape(re.sub("<[^>]+>", " ", page)).split())


def submit(api, path, fields=None, **options):
    """Where the form leads."""
    response = api.post(path, data=fields, **options)
    assert response.status_code == 303, words(response.text)
    return response.headers["location"]


def finished(api, path):
    eventually(lambda: api.get(f"/v1{path}").json()["status"] not in ("queued", "running"))
    return api.get(f"/v1{path}").json()


def train(api, dataset, fields):
    return finished(api, submit(api, f"/datasets/{dataset['id']}/train", fields))


def with_parts(api, path):
    """A page and each part that it loads, under its controls' first values."""
    page = html(api.get(path))
    for url, controls in re.findall(r'<form class="controls" action="(.+?)">(.*?)</form>', page, re.DOTALL):
        page += html(
            api.get(url, params=re.findall(r'name="(\w+)".*?value="(\w+)"', controls, re.DOTALL)[:1])
        )
    return page


@pytest.fixture(scope="module")
def awkward(api):
    return api.upload(AWKWARD, name=MARKUP)


def test_the_example_is_the_one_in_the_docs_and_keeps_its_credit(api):
    assert EXAMPLE.read_bytes() == IRIS.read_bytes()
    assert "R. A. Fisher" in html(api.get("/"))
    page = words(with_parts(api, submit(api, "/datasets/example")))
    assert "150 rows" in page
    assert "5.1 3.5 1.4 0.2 setosa" in page


def test_an_upload_takes_reading_options_and_shows_warnings(api):
    file = {"file": ("days.csv", "day,zip,n,n\n01/02/2024,123,-9,1\n03/04/2024,456,2,1\n")}
    options = {"day_first": "true", "type": "zip:category\r\n", "missing": "-8\r\n-9", "encoding": ""}
    path = submit(api, "/datasets", options, files=file)
    assert api.get(f"/v1{path}/rows").json()["items"][0] == {
        "day": "2024-02-01T00:00:00",
        "zip": "123",
        "n": None,
        "n_2": 1,
    }
    assert "repeated name were named 'n_2'" in words(html(api.get(path)))
    assert "'skip_rows'" in words(html(api.post("/datasets", data={"skip_rows": "x"}, files=file), 422))
    assert "Choose a file" in html(api.post("/datasets", data={"name": "x"}), 422)
    assert submit(api, f"{path}/delete") == "/datasets"
    html(api.get(path), 404)


@pytest.mark.parametrize(
    ("algorithm", "target"),
    [
        *((each, "y") for each in PARAMS),
        ("tree", "it's\nlong"),
        ("tree", MARKUP),
        ("gradient_boosting", MARKUP),
    ],
)
def test_every_part_of_a_models_page_keeps_users_text_as_text(api, awkward, algorithm, target):
    small = {name: 3 for name in ("n_estimators", "max_iter") if name in PARAMS[algorithm].__match_args__}
    task = "regression" if target == MARKUP else "classification"
    model = api.train(awkward, target, algorithm=algorithm, params=small, task=task)
    path = f"/models/{model['id']}"
    page = words(with_parts(api, path))
    assert MARKUP in page
    assert f"{model['metrics']['test']['r2' if target == MARKUP else 'accuracy']:.3f}"[:4] in page
    assert "SHAP values" in html(api.post(f"{path}/explain"))
    assert model["name"] in html(api.get(f"/datasets/{awkward['id']}/train", params={"like": model["id"]}))
    html(api.get("/versions", params={"name": model["name"]}))


def test_the_training_form_makes_the_same_request_as_the_api(api, awkward):
    fields = {
        "target": "4",
        "name": "from form ",
        "algorithm": "random_forest",
        "params.random_forest.n_estimators": "4",
        "params.random_forest.max_features": ".5",
        "params.random_forest.criterion": "entropy",
        "params.random_forest.max_depth": "",
        "params.tree.max_depth": "1",
        "ignore": ["1", "2"],
        "holding_out": "on",
        "holdout.test_size": "30",
        "validating": "on",
        "cv.folds": "3",
        "threshold": "costs",
        "threshold.alarm": "1",
        "threshold.miss": "5",
    }
    made = train(api, awkward, fields)
    asked = api.train(
        awkward,
        "y",
        name="from form",
        algorithm="random_forest",
        params={"n_estimators": 4, "max_features": 0.5, "criterion": "entropy"},
        ignore=["it's\nlong", "when"],
        holdout={"test_size": 30},
        cv={"folds": 3},
        threshold={"costs": [[0, 1], [5, 0]]},
    )
    for key in ("name", "params", "features", "holdout", "cv", "threshold", "threshold_goal"):
        assert made[key] == asked[key]


@pytest.mark.parametrize("classes", [("None", "Severe"), ("false", "true"), (0, 1)])
def test_the_class_that_counts_is_typed_as_the_table_spells_it(api, classes):
    dataset = api.upload("x,y\n" + "".join(f"{n},{classes[n % 3 > 0]}\n" for n in range(40)))
    model = train(api, dataset, {"target": "1", "threshold": "f1", "threshold.positive": classes[0]})
    assert model["threshold_goal"]["positive"] == model["classes"][0]
    versions = words(html(api.get("/versions", params={"name": model["name"]})))
    assert f"Threshold {score(model['threshold'])}" in versions


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"target": ""}, "'target' is required"),
        ({"target": "99"}, "no column '99'"),
        ({"params.tree.max_depth": "0,5"}, "max_depth must be"),
        ({"holding_out": "on", "holdout.test_size": "much"}, "holdout.test_size"),
        ({"name": "a/b"}, "'name'"),
        ({"threshold": "fixed"}, "threshold"),
        ({"searching": "on"}, "needs values to try"),
        ({"searching": "on", "space.tree.max_depth": "range(x)"}, "space.max_depth"),
    ],
)
def test_a_refused_form_names_the_field_and_stores_nothing(api, iris, fields, message):
    before = api.count("models")
    reply = api.post(f"/datasets/{iris['id']}/train", data={"target": "4"} | fields)
    assert message in words(html(reply, 422))
    assert api.count("models") == before


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("3, 5,None", [3, 5, None]),
        ("gini, 'entropy',", ["gini", "entropy"]),
        ('null, {"a": 1, "b": 2}', [None, {"a": 1, "b": 2}]),
        ("[3, none]", [3, None]),
        ("range(2, 11)", {"range": [2, 11]}),
        ("range:2:11:3", {"range": [2, 11, 3]}),
        (" loguniform(1e-3, .1)", {"loguniform": [0.001, 0.1]}),
    ],
)
def test_values_to_try_are_read_as_people_type_them(text, values):
    assert values_of(text) == values


def test_a_typed_number_keeps_its_kind():
    assert [repr(value_of(text)) for text in ("1", "1.0", "NaN")] == ["1", "1.0", "'NaN'"]


def test_a_search_is_plotted_and_paged(api, iris):
    space = {"space.tree.max_depth": "1, 2, null", "space.tree.min_samples_leaf": "range(1, 11)"}
    search = train(api, iris, {"target": "4", "searching": "on", "cv.folds": "2"} | space)
    path = f"/searches/{search['id']}"
    page = html(api.get(path))
    assert page.count("<circle") == 2 * (30 + 1)
    assert f"{search['best_score']:.3f}" in page
    assert "26\N{EN DASH}30 of 30" in html(api.get(path, params={"page": 2}))
    assert path in html(api.get("/searches"))
    submit(api, f"{path}/delete")
    html(api.get(path), 404)


def test_the_row_form_answers_as_the_api_and_its_curl_line_holds_the_row(api, awkward):
    model = api.train(awkward, "y", name="한 글")
    cells = {"cell.0": "5", "cell.1": '"b $(c)"', "cell.2": "2024-01-05", "cell.3": "true"}
    page = html(api.post(f"/models/{model['id']}/explain", data=cells))
    command = shlex.split(unescape(re.search("<pre.*?>(.*)</pre>", page, re.DOTALL)[1]).replace("\\\n", ""))
    row = {MARKUP: 5, "it's\nlong": "b $(c)", "when": "2024-01-05", "member": True}
    assert json.loads(command[-1]) == {"rows": [row]}
    reply = expect(200, api.post(command[1], content=command[-1]))
    assert (reply["predictions"], reply["warnings"]) == (["high"], [])
    assert '<p class="verdict">high</p>' in page
    refused = api.post(f"/models/{model['id']}/explain", data=cells | {"cell.0": "tall"})
    assert f"'{MARKUP}'" in words(html(refused, 422))


def test_residuals_are_of_the_held_out_rows(api):
    # A full tree has no error on the rows that it trained on.
    model = api.train(api.upload(noise(200)), "y")
    page = html(api.get(f"/models/{model['id']}/residuals"))
    heights = np.array(re.findall(r'cy="(.+?)"', page), float)
    ticks = re.findall(r'y="([\d.]+)" text-anchor="end">(.+?)<', page)
    places, values = np.array(ticks[::-1], float).T
    misses = np.interp(heights + 4, places, values)  # a tick's text stands a little below its line
    assert len(misses) == 50
    assert np.abs(misses).mean() == pytest.approx(model["metrics"]["test"]["mae"], abs=0.005)


def test_versions_are_promoted_and_deleted_only_by_post(api, iris):
    first, second = (api.train(iris, "species", name="paged", params={"max_depth": n}) for n in (1, 2))
    assert "max_depth 2 1" in words(html(api.get("/versions?name=paged")))
    assert api.get(f"/models/{second['id']}/promote").status_code == 405
    assert submit(api, f"/models/{second['id']}/promote") == "/versions?name=paged"
    assert api.read({"id": "paged"})["version"] == 2
    html(api.post(f"/models/{second['id']}/delete"), 409)
    submit(api, f"/models/{first['id']}/delete")
    api.train(iris, "species", name="paged", holdout={"seed": 1})
    assert "not of the same test" in html(api.get("/versions?name=paged"))


def test_only_parameters_off_their_tasks_default_count_as_set(api, iris):
    model = api.train(iris, "petal_width", algorithm="random_forest", params={"n_estimators": 2})
    assert re.findall('class="set">(.+?)<', html(api.get(f"/models/{model['id']}"))) == ["n_estimators=2"]


def test_the_serving_version_stands_beside_those_on_any_page(api, iris):
    for _ in range(7):
        api.train(iris, "species", name="many")
    page = html(api.get("/versions?name=many"))
    assert re.findall(r">Version (\d)<", page) == list("1765432")


def test_a_long_training_shows_progress_and_can_be_cancelled(api):
    body = {"target": "y", "algorithm": "random_forest", "params": {"n_estimators": 10_000}}
    body["dataset_id"] = api.upload(noise(5000))["id"]
    path = f"/models/{expect(202, api.post('/v1/models?wait=0', json=body))['id']}"
    assert "<progress" in html(api.get(path))
    assert "was cancelled" in html(api.get(submit(api, f"{path}/cancel")))
    assert path in html(api.get("/models"))


def test_a_model_with_no_dataset_offers_only_what_needs_no_rows(api, iris_tree):
    file = api.get(f"/v1/models/{iris_tree['id']}/export").content
    imported = expect(201, api.post("/v1/models/import", content=file))
    page = words(with_parts(api, f"/models/{imported['id']}"))
    assert "species = setosa" in page
    assert "Pruning" not in page


def test_wide_tables_and_many_classes_give_pages_of_bounded_size(api):
    rows = np.random.default_rng(0).integers(9, size=(400, 120))
    lines = [",".join([*(f"c{n}" for n in range(120)), "y"])]
    lines += [",".join([*map(str, row), f"k{n % 100}"]) for n, row in enumerate(rows)]
    dataset = api.upload("\n".join(lines))
    assert html(api.get(f"/datasets/{dataset['id']}?page=3")).count("train?target=") == 21
    page = html(api.get(f"/models/{api.train(dataset, 'y', params={'max_depth': 3})['id']}"))
    assert "Commonest confusions" in page
    assert len(page) < 100_000


def test_the_sign_in_page_keeps_its_destination_as_text(api):
    page = html(api.get("/sign-in", params={"next": '"><b>', "failed": 1}))
    assert "not accepted" in page
    assert "Sign out" not in html(api.get("/"))


@pytest.mark.parametrize(
    "values", [[0], [5, 5], [None], [-3, 1e-9], [0.1, 0.3], [1e-300, 3e-300], [-1e300, 1e300], [1e9, 1e9 + 9]]
)
def test_an_axis_holds_its_values(values):
    axis = charts.axis(values)
    assert 2 <= len(axis.ticks) == len({name for _, name in axis.ticks}) <= 7
    assert all(-1e-6 <= axis.share(value or 0) <= 1 + 1e-6 for value in values)
