"""Starting, stopping and being killed."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from sqlalchemy import select

from app.storage.tables import JobRow
from tests.databases import database_url
from tests.service.server import (
    FLOWER,
    IRIS,
    all_gone,
    environment,
    eventually,
    expect,
    namu,
    noise,
    serving,
)
from tests.service.stored import stored

# Long enough that it is certain to be interrupted.
ENDLESS = {"algorithm": "extra_trees", "params": {"n_estimators": 5000, "max_depth": 8}, "cv": {"folds": 10}}


def test_models_predict_the_same_after_a_restart_and_no_process_is_left(tmp_path):
    def answers(api):
        paths = [f"/v1/models/{model['name']}/predict" for model in models]
        return [expect(200, api.post(path, content=IRIS.read_bytes())) for path in paths]

    with serving(tmp_path) as server:
        assert database_url(tmp_path).rpartition("//")[2] in server.log.read_text()
        dataset = server.api.upload(IRIS)
        models = [
            server.api.train(dataset, target, algorithm=algorithm)
            for algorithm in ("tree", "id3", "random_forest", "extra_trees", "logistic")
            for target in (
                ["species", "petal_width"] if algorithm not in ("id3", "logistic") else ["species"]
            )
        ]
        before = answers(server.api)
        workers = psutil.Process(server.process.pid).children(recursive=True)
    eventually(lambda: all_gone(workers), 5)
    assert "Traceback" not in server.log.read_text()

    with serving(tmp_path) as server:
        assert answers(server.api) == before
        assert [server.api.read(model) for model in models] == models
        assert "Compiling" not in server.log.read_text()


def test_sigterm_answers_a_waiting_request_and_puts_its_job_back(tmp_path, database):
    with serving(tmp_path) as server, ThreadPoolExecutor(1) as pool:
        request = {"dataset_id": server.api.upload(noise(20_000))["id"], "target": "y"} | ENDLESS
        waiting = pool.submit(server.api.post, "/v1/models?wait=600", json=request)
        eventually(lambda: waiting.done() or stored(database, JobRow.status) == {"running"})
        workers = psutil.Process(server.process.pid).children(recursive=True)
        os.killpg(server.process.pid, signal.SIGTERM)  # the workers too, as a service manager does
        expect(202, waiting.result(20))
        assert server.process.wait(20) == 0
    eventually(lambda: all_gone(workers), 5)
    assert "Traceback" not in server.log.read_text()
    with database.reading() as session:
        assert session.execute(select(JobRow.status, JobRow.n_attempts)).all() == [("queued", 0)]


def test_several_processes_share_alias_moves_and_workers_and_die_with_their_parent(tmp_path):
    with serving(tmp_path, "--workers", "2", NAMU_JOB_WORKERS="1") as server:
        api = server.api

        def versions_served():
            fresh = {"Connection": "close"}  # a new connection each time, for either process to take
            replies = [api.post("/v1/models/iris/predict", json=[FLOWER], headers=fresh) for _ in range(30)]
            return {expect(200, reply)["model"]["version"] for reply in replies}

        dataset = api.upload(IRIS)
        api.train(dataset, "species", name="iris")
        api.train(dataset, "species", name="iris")
        assert versions_served() == {1}
        expect(200, api.put("/v1/models/iris:2/aliases/production"))
        eventually(lambda: versions_served() == {2}, 10)

        family = psutil.Process(server.process.pid).children(recursive=True)
        assert sum("spawn_main" in " ".join(each.cmdline()) for each in family) == 2 + 1
        server.process.kill()
        eventually(lambda: all_gone(family), 5)


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("NAMU_JOB_WORKERS", "-1", "NAMU_JOB_WORKERS"),
        ("NAMU_DATABASE_URL", "not a url", "NAMU_DATABASE_URL"),
        ("NAMU_DATABASE_URL", "sqlite:///no/such/folder/namu.db", "NAMU_DATABASE_URL"),
        ("NAMU_DATABASE_URL", "sqlite://", "Name a file"),
        ("NAMU_DATABASE_URL", "postgres://me:secret@/db?host=/no/such/folder&password=secret", "/no/such"),
        ("NAMU_DATABASE_URL", "postgresql://me:a@secret@/db?host=/no/such/folder", "%40"),
    ],
)
def test_a_bad_setting_stops_the_start_with_a_plain_message(tmp_path, name, value, said):
    result = namu(tmp_path, "serve", "--port", "0", **{name: value})
    assert result.returncode == 1
    assert said in result.stderr
    assert "Traceback" not in result.stderr
    assert "secret" not in result.stdout + result.stderr


def test_the_serving_process_loads_no_training_code():
    script = "import sys, app.server, app.application; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], env=environment(), text=True).split()
    assert "app.predictions.service" in modules
    assert [name for name in modules if name.startswith("engine.train")] == []


def test_a_host_that_is_no_name_is_said_to_be(tmp_path):
    result = namu(tmp_path, "serve", "--host", "\xe9..b")
    assert result.returncode == 1
    assert result.stderr.startswith("Cannot start: ")


def test_a_port_that_is_taken_is_said_to_be(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = namu(tmp_path, "serve", "--port", taken.getsockname()[1])
    assert result.returncode == 1
    assert result.stderr.endswith("Address already in use. Choose another with --host or --port.\n")
