"""The documentation is complete, loads nothing from elsewhere, and its examples run."""

import re

import pytest

from app.settings import Settings
from tests.service.server import ROOT, expect, serving


@pytest.fixture(scope="module")
def operations(api):
    paths = expect(200, api.get("/openapi.json"))["paths"]
    return [(method, path, operation) for path in paths for method, operation in paths[path].items()]


def prefilled(parameter):
    """What the /docs page puts in the parameter's box."""
    if "examples" in parameter:
        return next(iter(parameter["examples"].values()))["value"]
    return parameter["schema"].get("example", parameter["schema"].get("default"))


def example_bodies(operation):
    if "requestBody" not in operation:
        return [{}]
    bodies = []
    for media_type, content in operation["requestBody"]["content"].items():
        examples = [each["value"] for each in content.get("examples", {}).values()]
        examples += [content["example"]] if "example" in content else []
        argument = "json" if media_type == "application/json" else "content"
        bodies += [{argument: example, "headers": {"content-type": media_type}} for example in examples]
    assert bodies, f"{operation['operationId']} has no example"
    return bodies


@pytest.mark.parametrize("every_body", [False, True])
def test_every_example_runs_as_it_stands(operations, tmp_path, every_body):
    deletions = [each for each in reversed(operations) if each[0] == "delete"]
    others = [each for each in operations if each[0] != "delete"]
    with serving(tmp_path) as server:
        # A name that several examples have used no longer says which one to delete.
        for method, path, operation in others if every_body else others + deletions:
            values = {"path": {}, "query": {}}
            for parameter in operation.get("parameters", []):
                if (value := prefilled(parameter)) is not None:
                    values[parameter["in"]][parameter["name"]] = value
            for body in example_bodies(operation)[: None if every_body else 1]:
                reply = server.api.request(
                    method, path.format(**values["path"]), params=values["query"], **body
                )
                assert reply.is_success, f"{method} {path}: {reply.text}"
                assert str(reply.status_code) in operation["responses"]


def test_every_reference_in_the_schema_resolves(api):
    reply = api.get("/openapi.json")
    schemas = {f"#/components/schemas/{name}" for name in reply.json()["components"]["schemas"]}
    assert set(re.findall(r'"\$ref": ?"([^"]+)"', reply.text)) <= schemas


def test_params_are_typed_for_each_algorithm(api):
    request = expect(200, api.get("/openapi.json"))["components"]["schemas"]["ModelRequest"]["properties"]
    params = {schema["title"]: schema["properties"] for schema in request["params"]["anyOf"]}
    assert list(params) == request["algorithm"]["enum"]
    assert params["random_forest"]["n_estimators"]["default"] == 100
    assert "n_estimators" not in params["tree"]
    assert all(field["description"] for fields in params.values() for field in fields.values())


def test_the_docs_page_loads_nothing_from_another_host(api):
    page = api.get("/docs").text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert assets
    assert "//" not in page
    assert all(api.get(asset).status_code == 200 for asset in assets)


def test_the_manual_names_every_route(operations):
    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert [
        (method, path) for method, path, _ in operations if f"{method.upper()} {path}" not in manual
    ] == []


def test_the_manual_gives_every_setting_and_its_default():
    manual = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")
    assert dict(re.findall(r"^\| `NAMU_(\w+)` \| `?(.*?)`? \|", manual, re.MULTILINE)) == {
        name.upper(): str(field.default or "none") for name, field in Settings.model_fields.items()
    }


def test_a_wrong_method_is_told_all_the_right_ones(api):
    assert api.patch("/v1/models/iris").headers["allow"] == "DELETE, GET, HEAD"
    assert api.patch("/v1/models").headers["allow"] == "GET, HEAD, POST"
