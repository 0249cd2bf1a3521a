"""The client against servers that fail."""

import io
import os
import pickle
import signal
import threading
import traceback

import pytest

from app.client import (
    AccessError,
    Client,
    Dataset,
    InvalidInputError,
    JobError,
    Model,
    NamuError,
    TimedOutError,
    UnreachableError,
    connection,
)
from tests.service.server import FLOWER, IRIS
from tests.service.stand_in import DATASET, HANG_UP, MODEL, SILENCE, nobody, problem, scripted

KEY = "sesame-0123456789"
ANSWER = {"predictions": [1.5], "probabilities": None, "warnings": []}
RUNNING = MODEL | {"status": "running", "progress": 0.5}
STORED = Dataset.from_json(DATASET)


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(connection, "FIRST_PAUSE_SECONDS", 0)


@pytest.mark.parametrize("fault", [HANG_UP, problem(503, "warming_up"), (502, b"<h1>Bad Gateway</h1>", {})])
def test_a_prediction_is_sent_again_whole(fault):
    with scripted(fault, fault, ANSWER) as (url, requests), Client(url) as client:
        assert client.predict("iris", IRIS) == [{"prediction": 1.5}]
    assert [request.body for request in requests] == [IRIS.read_bytes()] * 3


@pytest.mark.parametrize("fault", [HANG_UP, problem(503, "storage_unavailable")])
@pytest.mark.parametrize(
    "change",
    [
        lambda client: client.upload(IRIS),
        lambda client: client.train(STORED, "y"),
        lambda client: client.import_model(io.BytesIO(b"model")),
        lambda client: client.delete_dataset("iris"),
        lambda client: client.promote("iris@staging"),
    ],
)
def test_a_change_that_may_have_arrived_is_not_sent_again(fault, change):
    with scripted(fault) as (url, requests), Client(url) as client, pytest.raises(NamuError) as caught:
        change(client)
    assert len(requests) == 1
    assert ("may have taken effect" in caught.value.message) == (fault == HANG_UP)


def test_a_change_that_was_turned_away_is_sent_again_unless_the_wait_is_long():
    replies = problem(429, "busy", retry_after=0), problem(429, "busy", retry_after=3600)
    with scripted(*replies) as (url, requests), Client(url) as client, pytest.raises(NamuError, match="busy"):
        client.upload(IRIS)
    assert len(requests) == 2


@pytest.mark.parametrize(
    ("reply", "kind", "n_requests"),
    [
        (SILENCE, TimedOutError, 1),
        (problem(503, "timed_out"), TimedOutError, 1),
        (problem(500, "internal_error"), NamuError, 1),
        (problem(503, "warming_up"), NamuError, 3),
        ((200, b"<html>", {}), UnreachableError, 1),
        ((404, {"detail": "Not Found"}, {}), UnreachableError, 1),
        ((301, b"", {"location": "/elsewhere"}), UnreachableError, 1),
    ],
)
def test_each_failure_has_its_exception(reply, kind, n_requests):
    timeout = 0.3 if reply == SILENCE else 30
    with (
        scripted(reply) as (url, requests),
        Client(url, timeout=timeout) as client,
        pytest.raises(NamuError) as caught,
    ):
        client.get_model("iris")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.status) == (kind, str(caught.value), caught.value.status)
    assert len(requests) == n_requests


def test_the_address_and_the_key_come_from_the_environment(monkeypatch):
    with scripted(MODEL) as (url, requests), nobody() as proxy:
        monkeypatch.setenv("NAMU_URL", f"{url.removeprefix('http://')}/behind/proxy/")
        monkeypatch.setenv("NAMU_API_KEY", f"{KEY}\n")
        monkeypatch.setenv("HTTP_PROXY", proxy)
        with Client() as client:
            client.get_model("붓꽃 #1?%@a b")
    [request] = requests
    assert request.target == "/behind/proxy/v1/models/%EB%B6%93%EA%BD%83%20%231%3F%25@a%20b"
    assert request.headers["Authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("ref", ["", ".", "..", "iris:1/aliases/production"])
def test_a_reference_cannot_reach_another_route(ref):
    with scripted(MODEL) as (url, requests), Client(url) as client, pytest.raises(InvalidInputError):
        client.delete_model(ref)
    assert requests == []


def report_of(url, key):
    """A failure as a crash reporter would send it, with the variables of every frame below this one."""
    try:
        with Client(url, key) as client:
            client.get_model("iris")
    except NamuError as error:
        below = error.__traceback__.tb_next
        report = traceback.TracebackException(type(error), error, below, capture_locals=True)
        return "".join(report.format())


def test_the_key_is_in_no_traceback_repr_or_pickle():
    with scripted(problem(401, "unauthorized"), HANG_UP) as (url, _), nobody() as silent:
        reports = {
            "does not accept this key": report_of(url, KEY),
            "broke": report_of(url, KEY),
            "control character": report_of(url, f"{KEY}\nmore"),
            "namu serve": report_of(silent, KEY),
            "in the form": report_of(url.replace("http", "ftp"), KEY),
        }
    for cause, report in reports.items():
        assert cause in report
        assert KEY not in report
    with scripted(MODEL) as (url, _), Client(url.replace("//", f"//me:{KEY}@"), KEY) as client:
        assert repr(client) == f"Client({url!r})"
        assert KEY.encode() not in pickle.dumps(client.get_model("iris"))


def test_a_missing_key_is_named():
    with (
        scripted(problem(401, "unauthorized")) as (url, _),
        Client(url, "") as client,
        pytest.raises(AccessError, match=r"needs a key\. Set NAMU_API_KEY"),
    ):
        client.models()


def test_a_broken_download_leaves_the_old_file(tmp_path):
    output = tmp_path / "answers.csv"
    output.write_text("old")
    with (
        scripted((200, b"prediction\n", {"content_length": 1000})) as (url, _),
        Client(url) as client,
        pytest.raises(UnreachableError),
    ):
        client.predict_file("iris", [FLOWER], output)
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(output, "old")]


def test_a_wait_reports_progress_and_outlasts_a_restart():
    seen = []
    with (
        scripted(RUNNING, *[HANG_UP] * 3, MODEL) as (url, _),
        Client(url, progress=lambda *event: seen.append(event)) as client,
    ):
        assert client.train(STORED, "y").status == "ready"
    assert (seen[0], seen[-1]) == (("Training", 0.5), ("Training", 1))


def test_a_wait_ends_with_the_jobs_error_or_its_own_time():
    failed = MODEL | {"status": "failed", "error": {"code": "worker_died", "message": "It died."}}
    with scripted(RUNNING, failed) as (url, requests), Client(url) as client, pytest.raises(TimedOutError):
        client.wait(Model.from_json(RUNNING), timeout=0)
        with pytest.raises(JobError, match=r"It died\. \[worker_died\]"):
            client.wait(Model.from_json(RUNNING))
    assert {request.method for request in requests} == {"GET"}


def test_an_interrupt_before_the_jobs_id_is_known_still_cancels_it():
    interrupted = threading.Event()

    def interrupt(*_):
        interrupted.set()
        raise KeyboardInterrupt

    def reply_after_an_interrupt():
        os.kill(os.getpid(), signal.SIGINT)
        interrupted.wait(30)
        return RUNNING

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        with (
            scripted(reply_after_an_interrupt, MODEL | {"status": "cancelled"}) as (url, requests),
            Client(url) as client,
            pytest.raises(KeyboardInterrupt, match="iris:1 was cancelled"),
        ):
            client.train(STORED, "y")
    finally:
        signal.signal(signal.SIGINT, before)
    assert [request.target for request in requests] == ["/v1/models?wait=0", "/v1/models/m1/cancel"]
