"""Kills the server or a worker at random moments, during uploads, training and alias moves.

After each kill, every acknowledged write must be there. In the end, every job must have its right model.

    python -m benchmarks.kills [--kills 200] [--seed 0] [--database-url URL of an empty database]
"""

import argparse
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

from benchmarks.ledger import Ledger
from benchmarks.server import serve

# The clients outlast any number of kills, so a job may be cut off more often than the default allows.
SETTINGS = {"NAMU_JOB_ATTEMPTS": "1000", "NAMU_JOB_LEASE_SECONDS": "2", "NAMU_LOG_LEVEL": "error"}


def survive_kills(folder: Path, n_kills: int, seed: int, database_url: str) -> Counter[str]:
    """Raises an AssertionError for what was lost. Otherwise, returns how much of each thing was done."""
    rng, ledger = random.Random(seed), Ledger()
    victims = (["server", "worker"] * n_kills)[:n_kills]
    rng.shuffle(victims)
    with ExitStack() as running:

        def start() -> tuple[httpx.Client, psutil.Process]:
            running.close()
            url, server = running.enter_context(serve(folder, NAMU_DATABASE_URL=database_url, **SETTINGS))
            return running.enter_context(httpx.Client(base_url=url, timeout=600, trust_env=False)), server

        api, server = start()
        ledger.begin(api)
        for victim in victims:
            with _writing(api, ledger, rng, may_be_cut_off=victim == "server"):
                time.sleep(rng.uniform(0.05, 1.5))
                if victim == "server":
                    _kill_server(server)
                else:
                    _kill_worker(server, rng.random())
            if victim == "server":
                api, server = start()
            ledger.check_writes(api)
        ledger.check_jobs(api, seconds=120)
    return ledger.acknowledged + Counter(f"{victim} kills" for victim in victims)


@contextmanager
def _writing(api: httpx.Client, ledger: Ledger, rng: random.Random, may_be_cut_off: bool) -> Iterator[None]:
    done = threading.Event()

    def repeat(write: Callable[[httpx.Client, random.Random], None], own_rng: random.Random) -> None:
        with suppress(*[httpx.TransportError] * may_be_cut_off):
            while not done.is_set():
                write(api, own_rng)

    with ThreadPoolExecutor(3) as pool:
        writes = (ledger.upload, ledger.train, ledger.move_alias)
        clients = [pool.submit(repeat, write, random.Random(rng.random())) for write in writes]
        try:
            yield
        finally:
            done.set()
    for client in clients:
        client.result()


def _kill_server(server: psutil.Process) -> None:
    children = server.children(recursive=True)
    server.kill()
    deadline = time.monotonic() + 10
    while orphans := [child for child in children if _command_of(child)]:
        assert time.monotonic() < deadline, f"These outlived the server: {orphans}"
        time.sleep(0.02)


def _kill_worker(server: psutil.Process, draw: float) -> None:
    while not (workers := [child for child in server.children() if "spawn_main" in _command_of(child)]):
        time.sleep(0.02)  # the last victim's replacement is on its way
    workers[int(draw * len(workers))].kill()


def _command_of(process: psutil.Process) -> str:
    """Empty once it has ended."""
    with suppress(psutil.NoSuchProcess):
        return " ".join(process.cmdline())
    return ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--database-url")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        url = options.database_url or f"sqlite:///{scratch}/namu.db"
        counts = survive_kills(Path(scratch), options.kills, options.seed, url)
    print("Nothing lost and no job stuck:", ", ".join(f"{count:,} {what}" for what, count in counts.items()))
