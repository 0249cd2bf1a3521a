"""Time CSV uploads beside a bare Polars read and Parquet write, with a server of its own on loopback.

    python -m benchmarks.upload [--megabytes 20 200] [--repeats 3]

Reports the ratio of the times, the server's growth in memory, and the latency of predictions meanwhile.
"""

import argparse
import io
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import psutil

from benchmarks.server import serve

MEGABYTE = 1_000_000
ROW = {"rows": [{"x": 1.5}]}


def make_rows(n_rows: int, seed: int) -> pl.DataFrame:
    """Measurements, some with gaps, beside counts, levels, a flag and a timestamp."""
    random = np.random.default_rng(seed)
    columns: dict[str, object] = {f"x{i}": random.normal(50, 20, n_rows).round(4) for i in range(12)}
    columns |= {f"n{i}": random.integers(0, 10 ** (i + 2), n_rows) for i in range(4)}
    columns["city"] = random.choice(["Seoul", "Busan", "Lyon", "Porto", "Leeds, West Yorkshire"], n_rows)
    columns["plan"] = random.choice(["basic", "plus", "premium"], n_rows)
    columns["churn"] = random.choice(["Yes", "No"], n_rows)
    columns["seen"] = random.integers(0, 10**8, n_rows)
    return pl.DataFrame(columns).with_columns(
        pl.when(pl.col("n0") > 4).then("x0").alias("x0"),
        seen=datetime(2022, 1, 1) + pl.duration(seconds="seen"),
    )


def write_csv(path: Path, megabytes: float) -> None:
    with path.open("wb", buffering=0) as file:
        while (size := file.tell()) < megabytes * MEGABYTE:
            text = make_rows(5000, size).write_csv(include_header=not size, datetime_format="%F %T")
            file.write(text.encode())


def bare_seconds(path: Path) -> float:
    data = path.read_bytes()
    start = time.perf_counter()
    pl.read_csv(data).write_parquet(io.BytesIO())
    return time.perf_counter() - start


def train_small_model(client: httpx.Client) -> None:
    dataset = client.post("/v1/datasets", content=b"x,y\n1,a\n2,a\n8,b\n9,b\n").raise_for_status().json()
    request = {"name": "probe", "dataset_id": dataset["id"], "target": "y", "holdout": None}
    client.post("/v1/models", params={"wait": 120}, json=request).raise_for_status()


def predict_ms(client: httpx.Client) -> float:
    start = time.perf_counter()
    client.post("/v1/models/probe/predict", json=ROW).raise_for_status()
    return 1000 * (time.perf_counter() - start)


def upload_seconds(url: str, path: Path) -> float:
    with httpx.Client(base_url=url, timeout=600, trust_env=False) as client, path.open("rb") as file:
        start = time.perf_counter()
        chunks = iter(lambda: file.read(1 << 20), b"")
        length = {"Content-Length": str(path.stat().st_size)}
        client.post("/v1/datasets", content=chunks, headers=length).raise_for_status()
        return time.perf_counter() - start


def peak_memory(server: psutil.Process, upload: Future[float]) -> int:
    peak = 0
    while not upload.done():
        peak = max(peak, server.memory_info().rss)
        time.sleep(0.01)
    return peak


def measure(folder: Path, megabytes: float, repeats: int) -> str:
    path = folder / "table.csv"
    write_csv(path, megabytes)
    size = path.stat().st_size
    bare = min(bare_seconds(path) for _ in range(repeats))
    with (
        serve(folder) as (url, server),
        httpx.Client(base_url=url, timeout=600, trust_env=False) as client,
        ThreadPoolExecutor(2) as pool,
    ):
        train_small_model(client)
        idle = [predict_ms(client) for _ in range(300)][100:]
        resting = server.memory_info().rss
        upload = pool.submit(upload_seconds, url, path)
        peak = pool.submit(peak_memory, server, upload)
        busy = [predict_ms(client)]
        while not upload.done():
            time.sleep(0.005)
            busy.append(predict_ms(client))
        upload.result()
        seconds = min(upload_seconds(url, path) for _ in range(repeats))  # with no load, as Polars had
    return (
        f"{size / MEGABYTE:.0f} MB: upload {seconds:.2f} s ({size / MEGABYTE / seconds:.0f} MB/s), "
        f"bare Polars {bare:.2f} s, ratio {seconds / bare:.1f}; "
        f"memory grew by {(peak.result() - resting) / size:.1f}x the file; "
        f"predict p99 {np.percentile(busy, 99):.1f} ms and worst {max(busy):.1f} ms meanwhile, "
        f"p99 {np.percentile(idle, 99):.1f} ms idle"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time CSV uploads beside bare Polars.")
    parser.add_argument("--megabytes", type=float, nargs="+", default=[20, 200])
    parser.add_argument("--repeats", type=int, default=3, help="the best of this many runs counts")
    arguments = parser.parse_args()
    for megabytes in arguments.megabytes:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(Path(folder), megabytes, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
