"""Predictions over HTTP, beside FastAPI with ONNX Runtime and MLServer: python -m benchmarks.serving

It needs wrk, taskset and two cores: the servers run on one, in turns, and wrk on the other. For MLServer,
install mlserver, mlserver-sklearn and this environment's version of scikit-learn in a venv of their own.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx
import numpy as np
import polars as pl

from benchmarks.server import on_core
from benchmarks.serving_contenders import Contender, Tables, mlserver, namu, onnx_runtime, train, upload
from benchmarks.tables import Table, made_up
from benchmarks.timing import heading, row

CONNECTIONS = 16
N_ASKED = 4000  # rows that no model has seen; the requests go through them in turn
SERVER_CORE, WRK_CORE = sorted(os.sched_getaffinity(0))[:2]


class Load(NamedTuple):
    rate: float  # requests a second
    p99: float  # milliseconds


def make_tables(n_rows: int) -> tuple[Tables, Tables]:
    """Those to train on, and those to ask about. In "text", five of the 20 columns hold eight levels each."""
    table = made_up(n_rows + N_ASKED, regression=False)
    numbers = table.frame.select(pl.all().round(6))
    levels = pl.format("level {}", (pl.nth(range(5)).rank() * 8 // (len(numbers) + 1))).name.keep()
    frames = {"numbers": numbers, "text": numbers.with_columns(levels)}

    def part(rows: slice) -> Tables:
        return {name: Table(name, frame[rows], table.target[rows], False) for name, frame in frames.items()}

    return part(slice(n_rows)), part(slice(n_rows, None))


def check_answers(contender: Contender, table: Table) -> None:
    """Also waits out whatever the server has left of a round."""
    body = contender.body(table.name, table.frame[:500])
    reply = httpx.post(contender.url.format(table.name), json=body, timeout=600, trust_env=False)
    accuracy = np.mean(contender.predictions(reply.raise_for_status().json()) == table.target[:500])
    assert accuracy > 0.75, f"{contender.name} got only {accuracy:.0%} right"


def load(contender: Contender, table: Table, n_rows: int, seconds: int) -> Load:
    with tempfile.NamedTemporaryFile("w") as bodies:
        for rows in table.frame.iter_slices(n_rows):
            print(
                json.dumps(contender.body(table.name, rows), separators=(",", ":")), file=bodies, flush=True
            )
        command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}", "--timeout", "60"]
        command += [
            "-s",
            str(Path(__file__).with_suffix(".lua")),
            contender.url.format(table.name),
            "--",
            bodies.name,
        ]
        check_answers(contender, table)
        output = subprocess.run(on_core(WRK_CORE, command), capture_output=True, check=True).stdout
    check_answers(contender, table)
    result = json.loads(output.splitlines()[-1])
    assert not result.pop("failed"), f"{contender.name} failed requests"
    return Load(**result)


def compare(contenders: list[Contender], asked: Tables, seconds: int, rounds: int) -> None:
    """Namu loads its second model with the first request that has text. The others hold both throughout."""
    heading("request", "server", "requests a second", "p99", "memory by then", "Namu's rate to theirs")
    for table, form in zip(asked.values(), ("numeric arrays", "row objects with text"), strict=True):
        for n_rows in (1, 1000):
            turns = [[load(each, table, n_rows, seconds) for each in contenders] for _ in range(rounds)]
            medians = [Load(*map(median, zip(*loads, strict=True))) for loads in zip(*turns, strict=True)]
            for contender, (rate, p99) in zip(contenders, medians, strict=True):
                ratio = f"{medians[0].rate / rate:.1f}x" if rate and contender is not contenders[0] else ""
                case = f"{n_rows:,} row{'s' * (n_rows > 1)}, {form}"
                memory = f"{contender.process.memory_info().rss / 2**20:.0f} MB"
                row(case, contender.name, f"{rate:,.0f}", f"{p99:.3g} ms", memory, ratio)


def while_training(ours: Contender, table: Table, seconds: int) -> None:
    """The job's worker shares the server's one core."""
    heading("Namu, single rows", "requests a second", "p99")
    idle = load(ours, table, 1, seconds)
    with httpx.Client(base_url=ours.url.partition("/v1")[0], timeout=600, trust_env=False) as client:
        upload(client, "long", made_up(100_000, regression=False))
        job = f"/v1/models/{train(client, 'long', wait=0, n_estimators=2000)['id']}"
        while client.get(job).json()["status"] == "queued":
            time.sleep(0.1)
        busy = load(ours, table, 1, seconds)
        assert client.get(job).json()["status"] == "running", "the training did not last the round"
        client.post(f"{job}/cancel").raise_for_status()
    for name, (rate, p99) in (("idle", idle), ("while a forest trains", busy)):
        row(name, f"{rate:,.0f}", f"{p99:.3g} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=5, help="the length of a round")
    parser.add_argument("--rounds", type=int, default=3, help="each figure is their median")
    parser.add_argument("--rows", type=int, default=10_000, help="how many the forests are trained on")
    parser.add_argument("--mlserver", type=Path, help="MLServer's venv; without it, MLServer is left out")
    options = parser.parse_args()
    training, asked = make_tables(options.rows)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        contenders = [
            stack.enter_context(start(folder, training, SERVER_CORE)) for start in (namu, onnx_runtime)
        ]
        if options.mlserver:
            contenders += stack.enter_context(
                mlserver(folder, training, SERVER_CORE, options.mlserver.resolve())
            )
        compare(contenders, asked, options.seconds, options.rounds)
        while_training(contenders[0], asked["numbers"], options.seconds)


if __name__ == "__main__":
    main()
