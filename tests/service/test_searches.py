import pytest
from pytest import approx

from tests.service.server import FLOWER, eventually, expect, noise, refusal, warning_codes

DEPTHS = {"max_depth": [1, 2, 3]}


def results_of(api, search, **query):
    return expect(200, api.get(f"/v1/searches/{search['id']}/results", params=query))


@pytest.mark.parametrize(
    ("target", "algorithm", "params", "space"),
    [
        ("species", "tree", {"criterion": "entropy"}, DEPTHS | {"min_samples_leaf": {"range": [1, 21, 10]}}),
        ("petal_width", "tree", {}, {"max_leaf_nodes": [2, 5, None]}),
        ("species", "id3", {}, DEPTHS),
        ("species", "random_forest", {"max_depth": 2}, {"n_estimators": [1, 10]}),
        ("petal_width", "extra_trees", {"n_estimators": 5}, DEPTHS),
        ("species", "logistic", {}, {"C": [0.001, 1]}),
    ],
)
def test_each_candidate_scores_as_it_does_alone_and_the_winner_is_refitted(
    api, iris, target, algorithm, params, space
):
    search = api.search(iris, target, algorithm=algorithm, params=params, space=space)
    results = results_of(api, search)["items"]
    assert (search["status"], search["n_candidates"]) == ("ready", len(results))
    assert (results[0]["rank"], results[0]["params"], results[0]["mean"]) == (
        1,
        search["best_params"],
        search["best_score"],
    )
    assert [each["rank"] for each in results] == sorted(each["rank"] for each in results)

    alone = [
        api.train(iris, target, algorithm=algorithm, params=params | each["params"], cv={})
        for each in results
    ]
    for result, model in zip(results, alone, strict=True):
        assert result["scores"] == approx(model["metrics"]["cv"]["scores"])
    winner = api.read({"id": search["model_id"]})
    assert (winner["params"], winner["metrics"]["test"]) == (alone[0]["params"], alone[0]["metrics"]["test"])


@pytest.mark.parametrize(("scoring", "best"), [("r2", max), ("rmse", min), ("mae", min)])
def test_the_best_is_the_highest_score_or_the_lowest_error(api, iris, scoring, best):
    search = api.search(iris, "petal_width", scoring=scoring, space=DEPTHS)
    assert search["best_score"] == best(each["mean"] for each in results_of(api, search)["items"])
    assert search["best_params"] != {"max_depth": 1}


def test_random_draws_follow_their_seed(api, iris):
    request = {"strategy": "random", "n_iter": 6, "space": {"ccp_alpha": {"loguniform": [0.001, 0.1]}}}
    first, again, other = (
        results_of(api, api.search(iris, "species", seed=seed, **request)) for seed in (1, 1, 2)
    )
    assert first == again != other
    assert first["total"] == 6


def test_results_come_in_pages_and_a_search_and_its_model_outlive_each_other(api, iris):
    kept, dropped = (api.search(iris, "species", space=DEPTHS) for _ in range(2))
    assert expect(200, api.get("/v1/searches?limit=2"))["items"] == [dropped, kept]
    expect(204, api.delete(f"/v1/models/{kept['model_id']}?force=true"))
    assert expect(200, api.get(f"/v1/searches/{kept['id']}")) == kept | {"model_id": None}
    assert results_of(api, kept, offset=1, limit=1) == {
        "items": results_of(api, kept)["items"][1:2],
        "total": 3,
    }

    expect(204, api.delete(f"/v1/searches/{dropped['id']}"))
    refusal(404, api.get(f"/v1/searches/{dropped['id']}"))
    assert api.predict({"id": dropped["model_id"]}, [FLOWER])["predictions"] == ["setosa"]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"space": {}}, "space"),
        ({"space": {"depth": [1]}}, "depth"),
        ({"space": {"max_depth": [1, -1]}}, "max_depth"),
        ({"space": {"max_depth": []}}, "max_depth"),
        ({"space": {"max_depth": 3}}, "max_depth"),
        ({"space": {"max_depth": {"range": [1, 5, 0]}}}, "max_depth"),
        ({"space": {"max_depth": {"range": [1, 10**15, 1]}}}, "100,000"),
        ({"space": {"ccp_alpha": {"uniform": [0, 1]}}}, "random"),
        ({"strategy": "random", "n_iter": 10**12}, "n_iter"),
        ({"n_iter": 5}, "random"),
        ({"scoring": "r2"}, "r2"),
        ({"scoring": "f1"}, "Write f1_macro"),
        ({"target": "petal_width", "scoring": "neg_mean_squared_error"}, "Write rmse"),
        ({"target": "petal_width", "space": {"criterion": ["friedman_mse"]}}, "write 'squared_error'"),
        ({"algorithm": "gradient_boosting", "space": {"n_estimators": [5]}}, "max_iter?"),
        ({"space": {"ccp_alpha": [0.1, "cv"]}}, "'cv'"),
        (
            {"algorithm": "random_forest", "space": {"bootstrap": [True, False], "max_samples": [None, 0.5]}},
            "needs bootstrap",
        ),
        ({"strategy": "bayes"}, "strategy"),
        ({"scoring": "accuracy", "cv": {"scoring": "f1_macro"}}, "cv.scoring"),
    ],
)
def test_a_bad_search_is_refused_at_once_and_nothing_is_stored(api, iris, changes, said):
    before = api.count("searches"), api.count("models")
    request = {"dataset_id": iris["id"], "target": "species", "space": DEPTHS} | changes
    assert said in refusal(422, api.post("/v1/searches?wait=0", json=request))["detail"]
    assert (api.count("searches"), api.count("models")) == before


def test_a_long_search_shows_progress_and_can_be_cancelled(api):
    space = {"min_samples_leaf": {"range": [1, 2000, 1]}}
    request = {"dataset_id": api.upload(noise(20_000))["id"], "target": "y", "space": space}
    reply = api.post("/v1/searches?wait=0", json=request)
    search, location = expect(202, reply), reply.headers["location"]
    eventually(lambda: 0 < expect(200, api.get(location))["progress"] < 1, 120)
    assert refusal(409, api.get(f"{location}/results"))["code"] == "search_not_ready"
    assert expect(200, api.post(f"{location}/cancel"))["status"] == "cancelled"
    assert api.read({"id": search["model_id"]})["status"] == "cancelled"


def test_the_space_overrides_params_with_a_warning(api, iris):
    search = api.search(iris, "species", params={"max_depth": 9}, space=DEPTHS, cv=None)
    assert results_of(api, search) == results_of(api, api.search(iris, "species", space=DEPTHS))
    assert "params_overridden" in warning_codes(api.read({"id": search["model_id"]}))


def test_cv_scores_by_the_metric_that_it_names(api, iris):
    cv = {"scoring": "mae"}
    search = api.search(iris, "petal_width", cv=cv, space={"max_depth": [2]})
    scores = api.train(iris, "petal_width", cv=cv, params={"max_depth": 2})["metrics"]["cv"]
    assert scores["scoring"] == search["scoring"] == "mae"
    assert scores["mean"] == approx(search["best_score"])
