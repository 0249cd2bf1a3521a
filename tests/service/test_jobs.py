import asyncio
import multiprocessing
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psutil
import pytest

from app.errors import ServiceError, UnavailableError
from app.jobs import runner as runner_module
from app.jobs import service as jobs
from app.jobs import supervisor
from app.jobs.runner import Runner
from app.jobs.worker import run_tasks
from app.settings import Settings
from engine.errors import InputError
from tests.service.server import eventually


@contextmanager
def running(database, poll_seconds=0.05, **limits):
    url = database.url.render_as_string(hide_password=False)
    settings = Settings(database_url=url, job_workers=1, job_attempts=2, **limits)
    runner = Runner(database, settings, "tests.service.tasks:main", poll_seconds)
    runner.start()
    try:
        yield runner
    finally:
        runner.stop()


@pytest.fixture
def runner(database):
    with running(database) as runner:
        yield runner


def enqueue(database, task, **payload):
    with database.writing() as session:
        return jobs.enqueue(session, task, payload).id


def run(database, runner, task, **payload):
    return asyncio.run(runner.wait(enqueue(database, task, **payload), 60))


def start_hanging(database, tmp_path):
    job_id = enqueue(database, "hang", pid_file=str(tmp_path / "pid"))
    eventually(lambda: jobs.find_job(database, job_id).progress == 0.5)
    return job_id, int((tmp_path / "pid").read_text())


def test_a_job_starts_and_wakes_its_waiter_without_any_polling(database, monkeypatch):
    monkeypatch.setattr(runner_module, "TICK_SECONDS", 50)
    with running(database, poll_seconds=50) as runner:
        eventually(runner.warmed_up.is_set)
        started = time.monotonic()
        first, second = run(database, runner, "succeed"), run(database, runner, "succeed")
        assert time.monotonic() - started < 25
    assert (first.status, first.progress) == ("ready", 1)
    assert first.result == second.result  # the same warm process


def test_a_job_whose_worker_dies_runs_again_a_bounded_number_of_times(database, runner):
    hopeless = run(database, runner, "crash_at_first", crashes=9)
    assert (hopeless.status, hopeless.n_attempts, hopeless.error["code"]) == ("failed", 2, "worker_died")
    assert "exit code 7" in hopeless.error["message"]
    lucky = run(database, runner, "crash_at_first", crashes=1)
    assert (lucky.status, lucky.n_attempts) == ("ready", 2)


def test_a_worker_that_dies_while_idle_costs_no_job_an_attempt(database, runner):
    worker = psutil.Process(run(database, runner, "succeed").result["pid"])
    worker.kill()
    eventually(lambda: not psutil.pid_exists(worker.pid))
    assert run(database, runner, "succeed").n_attempts == 1


def test_failures_reach_the_waiter_as_what_they_were(database, runner):
    refused, broken = (jobs.failure_of(run(database, runner, task)) for task in ("refuse", "blunder"))
    assert (type(refused), refused.code, refused.message) == (InputError, "too_few_rows", "Add rows.")
    assert (type(broken), broken.code) == (ServiceError, "internal_error")
    assert "private" not in broken.message


def test_cancelling_kills_the_worker_and_another_takes_its_place(database, runner, tmp_path):
    job_id, pid = start_hanging(database, tmp_path)
    with database.writing() as session:
        jobs.cancel(session, job_id)
    eventually(lambda: not psutil.pid_exists(pid), 5)
    assert run(database, runner, "succeed").status == "ready"
    assert jobs.find_job(database, job_id).status == "cancelled"


def test_stopping_puts_the_job_back_uncounted(database, tmp_path):
    with running(database):
        job_id, pid = start_hanging(database, tmp_path)
    job = jobs.find_job(database, job_id)
    assert (job.status, job.n_attempts, job.progress) == ("queued", 0, 0)
    assert not psutil.pid_exists(pid)


def test_a_leased_job_is_not_claimed_twice(database):
    job_id = enqueue(database, "succeed")
    assert jobs.claim(database, lease_seconds=30).job_id == job_id
    assert jobs.claim(database, lease_seconds=30) is None


def test_only_the_attempt_that_holds_a_job_publishes_it(database):
    job_id = enqueue(database, "succeed")
    lapsed, holder = jobs.claim(database, lease_seconds=-1), jobs.claim(database, lease_seconds=30)
    with database.writing() as session:
        assert not jobs.renew(session, lapsed, 30, 0.5)
        with pytest.raises(jobs.AttemptOverError):
            jobs.finish(session, lapsed, {"by": "lapsed"})
        jobs.finish(session, holder, {"by": "holder"})
        jobs.cancel(session, job_id)
    job = jobs.find_job(database, job_id)
    assert (job.status, job.result) == ("ready", {"by": "holder"})


def test_a_job_that_keeps_taking_its_server_down_is_given_up(database):
    job_id = enqueue(database, "succeed")
    for _ in range(2):
        jobs.claim(database, lease_seconds=-1)
    with running(database) as runner:
        assert asyncio.run(runner.wait(job_id, 60)).error["code"] == "worker_died"


def test_a_job_over_its_time_fails_at_once_with_that_reason(database, tmp_path):
    with running(database, job_timeout_seconds=0.5) as runner:
        job = run(database, runner, "hang", pid_file=str(tmp_path / "pid"))
    assert (job.status, job.n_attempts, job.error["code"]) == ("failed", 1, "out_of_time")
    assert "NAMU_JOB_TIMEOUT_SECONDS" in job.error["message"]


def test_a_job_over_its_memory_fails_at_once_and_the_next_one_runs(database):
    with running(database, job_memory_mb=50) as runner:
        greedy, modest = (run(database, runner, "hoard", mb=mb) for mb in (1000, 20))
    assert (greedy.status, greedy.n_attempts, greedy.error["code"]) == ("failed", 1, "out_of_memory")
    assert modest.status == "ready"


def test_a_worker_that_the_system_kills_for_memory_fails_its_job_with_that_reason(
    database, runner, tmp_path, monkeypatch
):
    monkeypatch.setattr(supervisor, "count_memory_kills", count().__next__)
    job_id, pid = start_hanging(database, tmp_path)
    psutil.Process(pid).kill()
    eventually(lambda: (job := jobs.find_job(database, job_id)).n_attempts == 2 and job.progress)
    psutil.Process(int((tmp_path / "pid").read_text())).kill()
    assert asyncio.run(runner.wait(job_id, 60)).error["code"] == "out_of_memory"


@pytest.mark.skipif(sys.platform != "linux", reason="these are Linux's controls")
def test_a_worker_is_last_for_the_processor_and_first_for_the_memory_killer(database, runner):
    worker = psutil.Process(run(database, runner, "succeed").result["pid"])
    assert {os.sched_getscheduler(thread.id) for thread in worker.threads()} == {os.SCHED_IDLE}
    assert int(Path(f"/proc/{worker.pid}/oom_score_adj").read_text()) == 1000


def test_a_job_that_loses_the_database_runs_again(database):
    with running(database, job_lease_seconds=2) as runner:
        job = run(database, runner, "lose_the_database_once")
    assert (job.status, job.n_attempts) == ("ready", 2)


def test_a_full_queue_refuses_jobs_until_one_is_taken(database, monkeypatch):
    def is_accepted(_):
        try:
            return bool(enqueue(database, "succeed"))
        except UnavailableError as error:
            assert error.code == "queue_full"
            return False

    monkeypatch.setattr(jobs, "process_settings", lambda: Settings(max_queued_jobs=3))
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(is_accepted, range(16))) == 3
    jobs.claim(database, lease_seconds=30)
    assert is_accepted(None)


def test_workers_that_race_take_each_job_once(database):
    queued = [enqueue(database, "succeed") for _ in range(12)]
    with ThreadPoolExecutor(8) as pool:
        attempts = list(pool.map(lambda _: jobs.claim(database, lease_seconds=30), range(16)))
    assert sorted(attempt.job_id for attempt in attempts if attempt) == sorted(queued)


def test_a_machine_whose_clock_is_ahead_takes_no_leased_job(database, monkeypatch):
    enqueue(database, "succeed")
    assert jobs.claim(database, lease_seconds=30)
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert jobs.claim(database, lease_seconds=30) is None


def test_a_job_whose_server_dies_as_it_reports_progress_is_left_to_run_again(database, monkeypatch):
    monkeypatch.setattr("app.jobs.worker.give_way", lambda: None)
    with database.writing() as session:
        job_id = jobs.enqueue(session, "report", {}).id
    server, worker = multiprocessing.Pipe()
    server.send(jobs.claim(database, 30))

    def outlive_the_server(_database, _attempt, report):
        server.close()
        report(0.5)

    with worker:
        run_tasks(worker, database, {"report": outlive_the_server})
    assert jobs.find_job(database, job_id).status == "running"
