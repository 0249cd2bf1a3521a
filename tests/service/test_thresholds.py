import numpy as np
import pytest

from tests.service.server import expect, refusal

RNG = np.random.default_rng(0)
RISKS = RNG.random(3000).round(2)
TABLE = "risk,outcome\n" + "".join(f"{risk},{'late' if RNG.random() < risk else 'fine'}\n" for risk in RISKS)
ROWS = [{"risk": step / 20} for step in range(21)]


@pytest.fixture(scope="module")
def loans(api):
    return api.upload(TABLE)


def test_costs_choose_the_threshold_that_theory_gives_and_it_is_served(api, loans):
    costs = {"costs": [[0, 1], [4, 0]]}
    model = api.train(loans, "outcome", algorithm="logistic", threshold=costs, holdout=None, cv={"folds": 3})
    assert model["threshold"] == pytest.approx(1 / 5, abs=0.06)
    reply = api.predict(model, ROWS)
    expected = ["late" if late >= model["threshold"] else "fine" for _, late in reply["probabilities"]]
    assert reply["predictions"] == expected != api.predict(model, ROWS, threshold=0.5)["predictions"]

    evaluated = expect(200, api.post(f"/v1/models/{model['id']}/evaluate", content=TABLE))
    served = api.predict(model, [{"risk": risk} for risk in RISKS])["predictions"]
    assert np.sum(evaluated["confusion_matrix"], axis=0)[1] == served.count("late")
    assert evaluated["confusion_matrix"] == model["metrics"]["train"]["confusion_matrix"]
    assert evaluated["roc_curve"] == model["metrics"]["train"]["roc_curve"]
    assert model["metrics"]["cv"]["mean"] == pytest.approx(evaluated["accuracy"], abs=0.01)


def test_a_given_threshold_counts_in_every_metric(api, loans):
    model = api.train(loans, "outcome", algorithm="random_forest", params={"n_estimators": 5}, threshold=0)
    for part in ("train", "test", "oob"):
        assert np.sum(model["metrics"][part]["confusion_matrix"], axis=0)[0] == 0
    assert model["metrics"]["test"]["precision_recall_curve"]["recall"][-1] == 1


@pytest.mark.parametrize(
    ("target", "threshold", "named"),
    [
        ("risk", 0.3, "regression"),
        ("outcome", 1.5, "threshold"),
        ("outcome", {}, "either"),
        ("outcome", {"costs": [[1, 0], [0, 1]]}, "wrong prediction"),
        ("outcome", {"costs": [[0, 1]]}, "two rows"),
        ("outcome", {"metric": "f1", "positive": "lost"}, "'late'"),
    ],
)
def test_a_bad_threshold_is_refused_at_once(api, loans, target, threshold, named):
    request = {"dataset_id": loans["id"], "target": target, "threshold": threshold}
    assert named in refusal(422, api.post("/v1/models?wait=0", json=request))["detail"]
