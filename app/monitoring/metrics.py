"""What is counted, and how Prometheus is told."""

import logging
import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError

from app.jobs.service import Status
from app.monitoring.counters import OVERFLOW, Labels, SharedCounter
from app.predictions.cache import ServedModel
from app.storage.database import Database
from app.storage.tables import JobRow

logger = logging.getLogger(__name__)

# In seconds: from one row answered on the event loop, to a request that waits for training.
_BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_BUCKETS = (*(str(float(bound)) for bound in _BOUNDS), "+Inf")
_COUNTERS = {
    "http_requests": ("Requests answered.", ["method", "route", "status"]),
    "predicted_rows": ("Rows that a model answered.", ["model", "version"]),
    "missing_values": ("Cells of answered rows that were missing.", ["model", "version", "feature"]),
    "unseen_levels": (
        "Cells of answered rows with a level new to the model.",
        ["model", "version", "feature"],
    ),
}


class Metrics:
    """A collector, as prometheus-client calls it."""

    def __init__(self, database: Database, folder: Path | None) -> None:
        self._database = database
        self._counters = {name: SharedCounter(name, folder) for name in _COUNTERS}
        self._buckets = SharedCounter("buckets", folder)
        self._seconds = SharedCounter("seconds", folder)
        self._counting_rows = threading.Lock()

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        """Call on the event loop."""
        self._counters["http_requests"].add((method, route, str(status)))
        self._buckets.add((method, route, _BUCKETS[bisect_left(_BOUNDS, seconds)]))
        self._seconds.add((method, route), seconds)

    def count_rows(
        self, served: ServedModel, n_rows: int, missing: Mapping[str, int], unseen: Mapping[str, int]
    ) -> None:
        """An observer of predictions."""
        model = str(served.identity["name"]), str(served.identity["version"])
        with self._counting_rows:
            self._counters["predicted_rows"].add(model, n_rows)
            for feature, count in missing.items():
                self._counters["missing_values"].add((*model, feature), count)
            for feature, count in unseen.items():
                self._counters["unseen_levels"].add((*model, feature), count)

    def collect(self) -> Iterator[Metric]:
        for name, (description, label_names) in _COUNTERS.items():
            family = CounterMetricFamily(f"namu_{name}", description, labels=label_names)
            for labels, total in sorted(self._counters[name].totals().items()):
                family.add_metric(labels, total)
            yield family
        yield self._latency()
        yield from self._jobs()

    def _latency(self) -> Metric:
        family = HistogramMetricFamily(
            "namu_http_request_duration_seconds",
            "From a request's headers to the end of its reply.",
            labels=["method", "route"],
        )
        counts: dict[Labels, dict[str, float]] = defaultdict(lambda: dict.fromkeys(_BUCKETS, 0.0))
        for (method, route, bucket), count in self._buckets.totals().items():
            counts[method, route]["+Inf" if bucket == OVERFLOW else bucket] = count
        seconds = self._seconds.totals()
        for labels, by_bucket in sorted(counts.items()):
            running = list(zip(by_bucket, accumulate(by_bucket.values()), strict=True))
            family.add_metric(labels, running, seconds.get(labels, 0.0))
        return family

    def _jobs(self) -> Iterator[Metric]:
        """The other metrics are wanted most when the database is away, so that fails no scrape."""
        try:
            with self._database.reading() as session:
                rows = session.execute(select(JobRow.status, func.count()).group_by(JobRow.status)).all()
        except SQLAlchemyError:
            logger.exception("The jobs could not be counted")
            rows = None
        yield GaugeMetricFamily("namu_database_up", "Whether the database answered.", int(rows is not None))
        if rows is not None:
            family = GaugeMetricFamily(
                "namu_jobs", "Jobs in the database, of all servers.", labels=["status"]
            )
            for status, count in (
                dict.fromkeys(get_args(Status), 0) | {row[0]: row[1] for row in rows}
            ).items():
                family.add_metric([status], count)
            yield family
