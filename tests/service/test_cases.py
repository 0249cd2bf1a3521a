"""cases.json: small tables on which other libraries are silently wrong."""

import json
import os
from pathlib import Path

import pytest

from tests.service.server import refusal
from tests.service.test_pictures import fetch, words_in


def shared_cases():
    folder = os.environ.get("NAMU_TEST_DATA")
    if not folder:
        return [None]  # one test, for the data_dir fixture to skip with its reason
    cases = json.loads((Path(folder).resolve().parent / "cases.json").read_text(encoding="utf-8"))
    return [pytest.param(case, id=case["name"]) for case in cases]


@pytest.mark.usefixtures("data_dir")
@pytest.mark.parametrize("case", shared_cases())
def test_case(api, case):
    model = api.train(api.upload(case["csv"]), **case["request"])

    if "refused_naming" in case:
        problem = refusal(422, api.post(f"/v1/models/{model['id']}/predict", json={"rows": case["predict"]}))
        assert case["refused_naming"] in problem["detail"]
        return
    reply = api.predict(model, {"rows": case["predict"]})
    assert reply["predictions"] == case["predictions"]
    assert list(map(type, reply["predictions"])) == list(map(type, case["predictions"]))
    if case.get("predict_warns"):
        assert reply["warnings"]

    nodes = api.read(model, "/tree")["nodes"]
    if "n_nodes" in case:
        assert len(nodes) == case["n_nodes"]
    if "threshold" in case:
        assert nodes[0]["split"]["threshold"] == case["threshold"]
    if "text_contains" in case:
        for format in ("text", "dot", "svg"):
            assert case["text_contains"] in fetch(api, model, "tree", format=format).text
        assert case["text_contains"] in api.read(model, "/rules")["items"][0]["text"]
    for name in case.get("svg_shows", []):
        assert name in words_in(fetch(api, model, "tree", format="svg").content)
