"""Schemathesis makes up requests for every operation: none may get a 5xx, or an undocumented reply.

For a longer run, with other requests each time, set NAMU_TEST_EXAMPLES to the number for each operation.
"""

import os

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from engine.params import PARAMS
from tests.service.server import IRIS, serving

EXAMPLES = os.environ.get("NAMU_TEST_EXAMPLES")
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
MIXED = "size,colour,day,paid,price\n" + "".join(
    f"{row if row % 7 else ''},{'rgb'[row % 3]},2024-03-{row % 28 + 1:02},{row % 5 > 1},{row**1.5}\n"
    for row in range(60)
)
TABLES = {"iris": IRIS.read_text(), "mixed": MIXED}
TARGETS = [("iris", "species"), ("mixed", "paid"), ("mixed", "price")]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A server of its own, as the requests may do anything to it, and a model of each algorithm and task."""
    with serving(tmp_path_factory.mktemp("conformance"), NAMU_JOB_TIMEOUT_SECONDS="10") as server:
        api, models = server.api, []
        datasets = {name: api.upload(table, name=name) for name, table in TABLES.items()}
        for table, target in TARGETS:
            for algorithm in PARAMS:
                if target != "price" or algorithm not in ("id3", "logistic"):
                    model = api.train(
                        datasets[table], target, algorithm=algorithm, name=f"{target}-{algorithm}"
                    )
                    models.append((table, model))
        search = api.search(datasets["iris"], "species", space={"max_depth": [1, 2]})
        yield api, models, search


def aim(case, table, model, search, with_table):
    """Made-up names find nothing, so the request is turned on something that exists."""
    real = {"ref": model["id"], "name": model["name"], "version": "1", "id": model["dataset_id"]}
    if case.path.startswith("/v1/searches"):
        real["id"] = search["id"]
    case.path_parameters.update({name: real[name] for name in real.keys() & case.path_parameters.keys()})
    if "feature" in case.query:
        case.query["feature"] = model["features"][0]["name"]
    if case.path in ("/v1/models", "/v1/searches") and isinstance(case.body, dict):
        case.body.update(dataset_id=model["dataset_id"], target=model["target"])
    elif with_table and any(body.media_type == "text/csv" for body in case.operation.body):
        case.body, case.media_type = TABLES[table], "text/csv"


def try_operation(operation, session, models, search):
    @settings(
        max_examples=int(EXAMPLES or 4),
        derandomize=not EXAMPLES,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(
        case=st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]),
        subject=st.sampled_from(models),
        stray=st.sampled_from([False, False, False, True]),
        with_table=st.booleans(),
    )
    def send(case, subject, stray, with_table):
        if not stray and case.method != "DELETE":
            aim(case, *subject, search, with_table)
        case.call_and_validate(session=session, checks=CHECKS, timeout=120)

    send()


def test_no_made_up_request_gets_a_server_error_or_an_undocumented_reply(service, subtests):
    api, models, search = service
    schema = schemathesis.openapi.from_dict(api.get("/openapi.json").json())
    schema.config.update(base_url=str(api.base_url))
    with requests.Session() as session:
        session.trust_env = False
        for operation in (each.ok() for each in schema.get_all_operations()):
            with subtests.test(operation.label):
                try_operation(operation, session, models, search)
