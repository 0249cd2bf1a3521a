"""Two servers that run no jobs and two `namu worker` processes, all started at once on an empty database."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import psutil
import pytest

from tests.databases import database_url
from tests.service.server import (
    FLOWER,
    IRIS,
    NAMU,
    Api,
    all_gone,
    environment,
    eventually,
    expect,
    noise,
    serving,
)


class Layout(NamedTuple):
    first: Api
    second: Api
    workers: list[subprocess.Popen]


@contextmanager
def working(url):
    variables = environment(NAMU_DATABASE_URL=url, NAMU_JOB_WORKERS="1", NAMU_JOB_LEASE_SECONDS="2")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*NAMU, "worker"], env=variables, start_new_session=True, **quiet) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def layout(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("replica") for _ in range(2)]
    url = database_url(folders[0])
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        workers = [stack.enter_context(working(url)) for _ in range(2)]
        replicas = [serving(folder, NAMU_DATABASE_URL=url, NAMU_JOB_WORKERS="0") for folder in folders]
        first, second = (server.api for server in pool.map(stack.enter_context, replicas))
        first.upload(IRIS, name="iris")
        yield Layout(first, second, workers)


def train(api, name):
    return api.train({"id": "iris"}, "species", name=name)


def test_what_one_replica_is_told_the_other_serves(layout):
    def version_served():
        return expect(200, layout.second.post("/v1/models/shared/predict", json=[FLOWER]))["model"]["version"]

    train(layout.first, "shared"), train(layout.second, "shared")
    assert version_served() == 1
    expect(200, layout.first.put("/v1/models/shared:2/aliases/production"))
    eventually(lambda: version_served() == 2, 10)


def test_racing_first_versions_get_their_own_numbers_and_one_is_promoted(layout):
    with ThreadPoolExecutor(8) as pool:
        models = list(pool.map(train, layout[:2] * 4, ["race"] * 8))
    assert sorted(model["version"] for model in models) == list(range(1, 9))
    assert [alias for model in models for alias in layout.first.read(model)["aliases"]] == ["production"]


def test_of_an_alias_move_and_a_deletion_that_race_just_one_happens(layout):
    train(layout.first, "contested")
    with ThreadPoolExecutor(2) as pool:
        for _ in range(8):
            path = f"/v1/models/{train(layout.first, 'contested')['id']}"
            move = pool.submit(layout.first.put, f"{path}/aliases/production")
            deletion = pool.submit(layout.second.delete, path)
            assert (move.result().status_code, deletion.result().status_code) in [(200, 409), (404, 204)]
            expect(200, layout.first.get("/v1/models/contested"))


def test_another_worker_takes_over_from_one_that_is_killed(layout):
    api = layout.first
    request = {"dataset_id": api.upload(noise(10_000))["id"], "target": "y", "algorithm": "extra_trees"}
    models = [expect(202, api.post("/v1/models?wait=0", json=request)) for _ in layout.workers * 2]
    eventually(lambda: sum(api.read(model)["status"] == "running" for model in models) == 2)
    children = psutil.Process(layout.workers[0].pid).children(recursive=True)
    layout.workers[0].kill()
    eventually(lambda: all_gone(children), 5)
    eventually(lambda: all(api.read(model)["status"] == "ready" for model in models), 120)
