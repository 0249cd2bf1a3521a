"""Starting, stopping and being killed."""

import subprocess
import sys

import httpx
import psutil
import pytest

from tests.databases import database_url
from tests.service.server import FLOWER, IRIS, NAMU, environment, eventually, expect, noise, refusal, serving


def all_gone(processes):
    _, alive = psutil.wait_procs(processes, timeout=0)
    return all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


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


def test_a_killed_server_leaves_no_worker_and_its_job_runs_again(tmp_path):
    with serving(tmp_path, NAMU_JOB_LEASE_SECONDS="2") as server:
        request = {"dataset_id": server.api.upload(noise(20_000))["id"], "target": "y", "cv": {"folds": 3}}
        model = expect(202, server.api.post("/v1/models?wait=0", json=request | {"algorithm": "extra_trees"}))
        eventually(lambda: server.api.read(model)["status"] == "running")
        workers = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
        eventually(lambda: all_gone(workers), 5)

    with serving(tmp_path) as server:
        eventually(lambda: server.api.read(model)["status"] == "ready", 120)
        assert server.api.count("models") == 1


def test_an_alias_move_reaches_every_process(tmp_path):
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


def test_a_key_guards_every_route_but_the_probes_and_the_docs(tmp_path):
    with serving(tmp_path, NAMU_API_KEY="sésame") as server:
        api = server.api
        paths = expect(200, api.get("/openapi.json"))["paths"]
        guarded = [
            (method, path) for path in paths if not path.startswith("/health") for method in paths[path]
        ]
        assert guarded
        for method, path in guarded:
            for header in (b"", b"Bearer", b"Bearer wrong", "Basic sésame".encode()):
                reply = api.request(method, path, headers={b"Authorization": header})
                assert refusal(401, reply)["code"] == "unauthorized"
        expect(
            200, api.get("/v1/models", headers=httpx.Headers({b"Authorization": "bearer sésame".encode()}))
        )
        expect(200, api.get("/health/live"))
        assert api.get("/docs").status_code == 200
    assert "sésame" not in server.log.read_text()


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("NAMU_JOB_WORKERS", "-1", "NAMU_JOB_WORKERS"),
        ("NAMU_DATABASE_URL", "not a url", "NAMU_DATABASE_URL"),
        ("NAMU_DATABASE_URL", "sqlite:///no/such/folder/namu.db", "NAMU_DATABASE_URL"),
        ("NAMU_DATABASE_URL", "sqlite://", "Name a file"),
    ],
)
def test_a_bad_setting_stops_the_start_with_a_plain_message(tmp_path, name, value, said):
    command, variables = [*NAMU, "serve", "--port", "0"], environment(**{name: value})
    result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert said in result.stderr
    assert "Traceback" not in result.stderr


def test_the_serving_process_loads_no_training_code():
    script = "import sys, app.server, app.application; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], env=environment(), text=True).split()
    assert "app.predictions.service" in modules
    assert [name for name in modules if name.startswith("engine.train")] == []
