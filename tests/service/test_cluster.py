"""Training on a Dask cluster of two workers, each a process of this test's own."""

import subprocess
import sys
from contextlib import ExitStack

import pytest
from distributed import Client, LocalCluster

from tests.service.server import environment, eventually, expect, noise, serving

FOREST = {"algorithm": "random_forest", "params": {"n_estimators": 60, "max_features": 2}}


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """A client of the scheduler, a server that trains there, and a way to add workers."""
    folder = tmp_path_factory.mktemp("dask")
    with ExitStack() as stack:
        options = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_kwargs": {"dashboard": False}}
        cluster = stack.enter_context(LocalCluster(n_workers=0, dashboard_address="127.0.0.1:0", **options))
        client = stack.enter_context(Client(cluster, set_as_default=False))

        def add_worker():
            command = [
                sys.executable,
                "-m",
                "dask",
                "worker",
                cluster.scheduler_address,
                "--host",
                "127.0.0.1",
            ]
            flags = ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen(
                [*command, *flags], cwd=folder, env=environment(), stderr=subprocess.DEVNULL
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        workers = [add_worker(), add_worker()]
        settings = {"NAMU_DASK_SCHEDULER": cluster.scheduler_address, "NAMU_JOB_WORKERS": "1"}
        server = stack.enter_context(serving(folder, **settings))
        client.wait_for_workers(2, timeout=120)
        yield client, server.api, workers, add_worker


def model_file(api, model_id):
    return api.get(f"/v1/models/{model_id}/export", params={"format": "namu"}).raise_for_status().content


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize(
    "request_",
    [
        {"space": {"max_depth": [2, 4], "min_samples_leaf": [1, 9]}},
        {"space": {"max_iter": [2, 5]}, "algorithm": "gradient_boosting"},
        {"space": {"n_estimators": [2, 4]}, "algorithm": "extra_trees", "cv": {"validation_size": 0.3}},
    ],
)
def test_a_search_on_the_cluster_is_the_local_one(api, dask, request_):
    client, remote, *_ = dask
    before, found = tasks_done(client), []
    for each in (api, remote):
        search = each.search(each.upload(noise(500)), "y", **request_)
        results = expect(200, each.get(f"/v1/searches/{search['id']}/results"))
        scores = each.read({"id": search["model_id"]})["metrics"]["cv"]["scores"]
        found.append((results, scores, model_file(each, search["model_id"])))
    assert found[0] == found[1]
    assert tasks_done(client) > before


@pytest.mark.parametrize("n_killed", [1, 2])
def test_killing_workers_midway_changes_no_byte(api, dask, n_killed):
    client, remote, workers, add_worker = dask
    client.wait_for_workers(2, timeout=120)
    table = noise(30_000)
    body = {"dataset_id": remote.upload(table)["id"], "target": "y", **FOREST}
    before = tasks_done(client)
    model = expect(202, remote.post("/v1/models?wait=0", json=body))
    eventually(lambda: tasks_done(client) > before, 120)
    assert all(client.processing().values())
    for _ in range(n_killed):
        workers.pop(0).kill()
        workers.append(add_worker())
    eventually(lambda: remote.read(model)["status"] not in ("queued", "running"), 120)
    assert model_file(remote, model["id"]) == model_file(
        api, api.train(api.upload(table), "y", **FOREST)["id"]
    )


def test_cancelling_frees_the_workers(dask):
    client, remote, *_ = dask
    endless = {"max_iter": 10_000, "early_stopping": False, "max_leaf_nodes": 500, "min_samples_leaf": 1}
    body = {"target": "y", "algorithm": "gradient_boosting", "params": endless, "cv": {}}
    model = expect(
        202, remote.post("/v1/models?wait=0", json=body | {"dataset_id": remote.upload(noise(30_000))["id"]})
    )

    def busy():
        return any(client.run(lambda dask_worker: len(dask_worker.active_keys)).values())

    eventually(busy, 120)
    expect(200, remote.post(f"/v1/models/{model['id']}/cancel"))
    eventually(lambda: not busy(), 15)
