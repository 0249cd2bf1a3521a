"""What each format version stored opens, whole, and answers as it did."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from engine.params import PARAMS
from tests.formats.make import answers
from tests.service.server import expect, serving

VERSIONS = sorted(Path(__file__).parent.glob("v[0-9]*"))


@pytest.fixture(scope="module", params=VERSIONS, ids=lambda folder: folder.name)
def stored(request, tmp_path_factory):
    """A version's folder, what it should answer, and a server on a copy of its database."""
    folder, database = request.param, tmp_path_factory.mktemp("stored") / "old.db"
    database.write_bytes(gzip.decompress((folder / "database.sqlite.gz").read_bytes()))
    with serving(database.parent, NAMU_DATABASE_URL=f"sqlite:///{database}") as server:
        yield folder, json.loads((folder / "expected.json").read_text(encoding="utf-8")), server.api


def assert_same(found, expected):
    """Another kind of processor may change the last bit of an exponential."""
    if expected["probabilities"]:
        assert found["predictions"] == expected["predictions"]
    for name in ("probabilities" if expected["probabilities"] else "predictions", "intervals"):
        np.testing.assert_allclose(found[name] or [], expected[name] or [], rtol=1e-12)


def test_the_database_serves_every_algorithm_as_it_did(stored):
    _, expected, api = stored
    for name, answer in expected["answers"].items():
        assert_same(answers(api, name, expected["rows"]), answer)
    assert {api.read({"id": name})["algorithm"] for name in expected["answers"]} == set(PARAMS)


def test_its_datasets_searches_and_aliases_are_whole(stored):
    _, expected, api = stored
    for path, reply in expected["replies"].items():
        found = expect(200, api.get(f"/v1/{path}"))
        assert {name: found[name] for name in reply} == reply
    assert api.train({"id": "made up"}, "kind", name="tree")["version"] == 3


def test_each_model_file_answers_as_it_did(stored):
    folder, expected, api = stored
    for name, answer in expected["answers"].items():
        file = (folder / f"{name}.namu").read_bytes()
        expect(201, api.post("/v1/models/import", params={"name": f"{name}-file"}, content=file))
        assert_same(answers(api, f"{name}-file", expected["rows"]), answer)
