"""Metrics and logs, from a server of two processes."""

import asyncio
import json
import logging
import os
import signal
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.application import create_service
from app.monitoring.counters import MAX_SERIES, OVERFLOW, SharedCounter
from app.monitoring.folder import shared_folder, sharing_counts
from app.monitoring.logs import JSONFormatter
from app.monitoring.metrics import Metrics
from app.settings import Settings
from app.storage.database import Database
from tests.service.server import eventually, expect, serving

KEY = "a-key-that-no-log-may-hold"
CITY = 'city "of\\ birth"'
TABLE = json.dumps([{CITY: ["Oslo", "Lima"][i % 2], "age": i, "y": i % 2} for i in range(20)])
ROWS = [{CITY: "Atlantis", "age": 314159}, {CITY: "Atlantis"}, {"age": None}, {CITY: "Oslo", "age": 1}]
PREDICT = "/v1/models/{ref}/predict"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    temporary = tmp_path_factory.mktemp("temporary")
    variables = {"NAMU_API_KEY": KEY, "NAMU_JOB_WORKERS": "1", "TMPDIR": str(temporary)}
    with serving(tmp_path_factory.mktemp("monitored"), "--workers", "2", **variables) as server:
        # A new connection for each request, so that both processes get some.
        server.api.headers.update({"Authorization": f"Bearer {KEY}", "Connection": "close"})
        server.api.train(server.api.upload(TABLE), "y", name="people")
        assert list(temporary.iterdir())
        yield server
    assert list(temporary.iterdir()) == []


def scrape(api):
    reply = api.get("/metrics")
    assert reply.headers["content-type"].startswith("text/plain; version=0.0.4")
    return [sample for family in text_string_to_metric_families(reply.text) for sample in family.samples]


def total(samples, name, **labels):
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


def entries(server):
    """Every whole line, from the first in JSON on."""
    text = server.log.read_text()
    return [json.loads(line) for line in text[text.index("{") : text.rindex("\n")].splitlines()]


def entry_of(server, response):
    identifier = response.headers["x-request-id"]
    return eventually(lambda: [each for each in entries(server) if each.get("request_id") == identifier])[0]


def test_a_request_is_logged_under_its_id(server):
    response = server.api.get("/v1/models/people", headers={"X-Request-ID": "order-17.a"})
    assert response.headers["x-request-id"] == "order-17.a"
    assert (
        entry_of(server, response).items()
        >= {
            "level": "info",
            "method": "GET",
            "path": "/v1/models/people",
            "route": "/v1/models/{ref}",
            "status": 200,
        }.items()
    )


@pytest.mark.parametrize("given", [b'a","level":"error', b"x" * 129, b"caf\xe9", b""])
def test_an_odd_id_is_replaced(server, given):
    made = {server.api.get("/v2", headers={"X-Request-ID": given}).headers["x-request-id"] for _ in "ab"}
    assert len(made) == 2
    assert all(int(each, 16) for each in made)


def test_the_log_holds_no_rows_keys_or_query_values(server):
    api = server.api
    responses = [
        api.post("/v1/models/people/predict", json=ROWS, params={"missing": "Lemuria"}),
        api.post("/v1/models/people/invocations", json={"inputs": [["Oslo", "Atlantis"]]}),
        api.get("/v2", headers={"Authorization": "Bearer Lemuria"}),
        api.get("/v1/models/%0A%E2%80%A8%7B%22level%22:%22forged%22%7D"),
    ]
    assert [entry_of(server, each)["status"] for each in responses] == [200, 422, 401, 422]
    assert list(responses[2].json()) == ["error"]
    log = server.log.read_text()
    assert [word for word in ("Atlantis", "Lemuria", "Oslo", KEY) if word in log] == []
    assert log.isascii()
    assert "forged" not in {each["level"] for each in entries(server)}


def test_labels_hold_nothing_of_a_callers_own(server):
    for i in range(3):
        server.api.get(f"/stray-{i}")
        server.api.get(f"/v1/models/stray-{i}")
    server.api.request("PROPFIND", "/v1/models")
    eventually(lambda: total(scrape(server.api), "namu_http_requests_total", method=OVERFLOW) == 1)
    samples = scrape(server.api)
    assert total(samples, "namu_http_requests_total", route="(none)", status="404") == 3
    assert "stray" not in str(samples)


def test_jobs_are_counted_by_status(server):
    jobs = {each.labels["status"]: each.value for each in scrape(server.api) if each.name == "namu_jobs"}
    assert jobs == {"queued": 0, "running": 0, "ready": 1, "failed": 0, "cancelled": 0}


def test_counts_add_up_over_both_processes_and_outlive_one(server):
    api, responses = server.api, []

    def counts():
        samples, model = scrape(api), {"model": "people", "version": "1"}
        return [
            total(samples, "namu_http_requests_total", method="POST", route=PREDICT, status="200"),
            total(samples, "namu_http_request_duration_seconds_bucket", route=PREDICT, le="+Inf"),
            total(samples, "namu_predicted_rows_total", **model),
            total(samples, "namu_missing_values_total", **model, feature="age"),
            total(samples, "namu_missing_values_total", **model, feature=CITY),
            total(samples, "namu_unseen_levels_total", **model, feature=CITY),
        ]

    def answering_processes():
        responses.extend(api.post("/v1/models/people/predict", json=ROWS) for _ in range(4))
        return {entry_of(server, response)["pid"] for response in responses}

    def are_counts_right():
        try:
            return counts() == [old + len(responses) * each for old, each in zip(before, one, strict=True)]
        except httpx.TransportError:  # the process was killed with the connection
            return False

    before, one = counts(), [1, 1, 4, 2, 1, 2]
    eventually(lambda: len(answering_processes()) == 2)
    assert all(expect(200, response) for response in responses)
    assert are_counts_right()
    os.kill(entry_of(server, responses[0])["pid"], signal.SIGKILL)
    eventually(are_counts_right)


@pytest.mark.parametrize(
    ("path", "route", "field"),
    [("/v2/models/m/infer", "/v2/models/{ref}/infer", "error"), ("/v1/models/m/predict", PREDICT, "detail")],
)
def test_a_failure_has_an_id_a_count_and_its_protocols_shape(
    database, monkeypatch, capfd, path, route, field
):
    broken = SimpleNamespace(n_outputs=1)  # enough for the fast path to take the request
    monkeypatch.setattr("app.predictions.cache.ModelCache.peek", lambda *_: broken)
    service = create_service(Settings(log_level="error"), database, runner=None)

    async def ask():
        transport = httpx.ASGITransport(service, raise_app_exceptions=False)
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            responses = await client.post(path, json=ROWS), await client.get("/metrics")
        await asyncio.sleep(0.2)  # for the log to be written
        return responses

    failed, metrics = asyncio.run(ask())
    assert "the server's log" in expect(500, failed)[field]
    assert failed.headers["connection"] == "close"
    assert f'namu_http_requests_total{{method="POST",route="{route}",status="500"}} 1.0' in metrics.text
    [entry] = map(json.loads, capfd.readouterr().err.splitlines())
    assert (entry["level"], entry["request_id"]) == ("error", failed.headers["x-request-id"])


def test_a_start_removes_the_counts_of_killed_servers_only(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with sharing_counts():
        running = shared_folder()
        SharedCounter("things", running)
        (killed := tmp_path / "namu-counters-killed").mkdir()
        SharedCounter("things", killed)
        with sharing_counts():
            assert set(tmp_path.iterdir()) == {running, shared_folder()}
    assert (list(tmp_path.iterdir()), shared_folder()) == ([], None)


def test_series_past_the_limit_are_counted_together(tmp_path):
    for folder in (None, tmp_path):
        counter = SharedCounter("things", folder)
        for i in [*range(MAX_SERIES + 50), 0]:
            counter.series((str(i), "x"))[0] += 1
        totals = counter.totals()
        assert (len(totals), totals["0", "x"], totals[OVERFLOW, OVERFLOW]) == (MAX_SERIES + 1, 2, 50)


def test_a_process_that_died_in_mid_line_spoils_no_count(tmp_path):
    SharedCounter("things", tmp_path).series(("a",))[0] += 2
    with next(tmp_path.glob("*.labels")).open("ab") as file:
        file.write(b'\n[1,"b')
    survivor = SharedCounter("things", tmp_path)
    survivor.series(("a",))[0] += 1
    assert survivor.totals() == {("a",): 3}


def test_a_disk_that_was_full_loses_no_count(tmp_path, monkeypatch):
    counter = SharedCounter("things", tmp_path)
    with monkeypatch.context() as full:
        full.setattr("pathlib.Path.open", Mock(side_effect=OSError("No space left")))
        series = counter.series(("a",))  # kept, as the monitor keeps a route's
        series[0] += 1
    series[0] += 1
    assert counter.totals() == {("a",): 2}


def test_latency_is_reported_though_the_database_is_away(tmp_path):
    metrics = Metrics(Database(f"sqlite:///{tmp_path}/no/such/folder.db"), None)
    for seconds in (0.001, 0.002, 100):
        metrics.request_counter("GET", "/", 200)(seconds)
    samples = [sample for family in metrics.collect() for sample in family.samples]
    buckets = {each.labels["le"]: each.value for each in samples if "le" in each.labels}
    assert [buckets[bound] for bound in ("0.0005", "0.001", "0.0025", "60.0", "+Inf")] == [0, 1, 2, 2, 3]
    assert total(samples, "namu_http_request_duration_seconds_sum") == pytest.approx(100.003)
    assert [each.value for each in samples if each.name in ("namu_database_up", "namu_jobs")] == [0]


@pytest.mark.parametrize("quotes_errors", [False, True])
def test_a_traceback_quotes_a_value_only_when_debugging(quotes_errors):
    cell = "Atlantis"
    try:
        try:
            float(cell)
        except ValueError as error:
            raise OSError("No space left") from error
    except OSError:
        record = logging.LogRecord(
            "app", logging.ERROR, "", 0, "Of %s", ("a\n\u2028\ud800b",), sys.exc_info()
        )
    line = JSONFormatter(quotes_errors).format(record)
    assert line.isascii()
    assert len(line.splitlines()) == 1
    described = json.loads(line)["exception"]
    assert "float(cell)" in described
    assert described.index("\nValueError") < described.index("\nOSError: No space left")
    assert (cell in described) == quotes_errors
