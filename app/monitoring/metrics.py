"""What is counted, and how Prometheus is told."""

import logging
import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError

from app.jobs.service import Status
from app.monitoring.counters import Labels, SharedCounter
from app.predictions.cache import ServedModel
from app.storage.database import Database
from app.storage.tables import JobRow
from engine.arrays import Floats

logger = logging.getLogger(__name__)

# In seconds: from one row answered on the event loop, to a request that waits for training.
_BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_BUCKETS = (*(str(float(bound)) for bound in _BOUNDS), "+Inf")
_COUNTERS = {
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
        # For each method, route and status: the requests in each bucket, and then their seconds in all.
        self._requests = SharedCounter("requests", folder, len(_BUCKETS) + 1)
        self._counting_rows = threading.Lock()

    def request_counter(self, method: str, route: str, status: int) -> Callable[[float], None]:
        """It counts one such request, by the seconds that it took. Call both on the event loop."""
        series = self._requests.series((method, route, str(status)))

        def count(seconds: float) -> None:
            series[bisect_left(_BOUNDS, seconds)] += 1.0
            series[-1] += seconds

        return count

    def count_rows(
        self, served: ServedModel, n_rows: int, missing: Mapping[str, int], unseen: Mapping[str, int]
    ) -> None:
        """An observer of predictions."""
        model = str(served.identity["name"]), str(served.identity["version"])
        with self._counting_rows:
            self._counters["predicted_rows"].series(model)[0] += n_rows
            for feature, count in missing.items():
                self._counters["missing_values"].series((*model, feature))[0] += count
            for feature, count in unseen.items():
                self._counters["unseen_levels"].series((*model, feature))[0] += count

    def collect(self) -> Iterator[Metric]:
        yield from self._of_requests()
        for name, (description, label_names) in _COUNTERS.items():
            family = CounterMetricFamily(f"namu_{name}", description, labels=label_names)
            for labels, (total,) in sorted(self._counters[name].totals().items()):
                family.add_metric(labels, total)
            yield family
        yield from self._jobs()

    def _of_requests(self) -> Iterator[Metric]:
        counts = CounterMetricFamily(
            "namu_http_requests", "Requests answered.", labels=["method", "route", "status"]
        )
        latency = HistogramMetricFamily(
            "namu_http_request_duration_seconds",
            "From a request's headers to the end of its reply.",
            labels=["method", "route"],
        )
        by_route: dict[Labels, Floats] = {}
        for labels, series in sorted(self._requests.totals().items()):
            counts.add_metric(labels, series[:-1].sum())
            by_route[labels[:2]] = by_route.get(labels[:2], 0.0) + series
        for labels, series in by_route.items():
            latency.add_metric(labels, list(zip(_BUCKETS, series[:-1].cumsum(), strict=True)), series[-1])
        yield from (counts, latency)

    def _jobs(self) -> Iterator[Metric]:
        """The other metrics are wanted most when the database is away, so that fails no scrape."""
        try:
            with self._database.reading() as session:
                rows = session.execute(select(JobRow.status, func.count()).group_by(JobRow.status))
                counts = {row[0]: row[1] for row in rows}
        except SQLAlchemyError:
            logger.exception("The jobs could not be counted")
            counts = None
        yield GaugeMetricFamily("namu_database_up", "Whether the database answered.", int(counts is not None))
        if counts is not None:
            jobs = GaugeMetricFamily("namu_jobs", "Jobs in the database, of all servers.", labels=["status"])
            for status in get_args(Status):
                jobs.add_metric([status], counts.get(status, 0))
            yield jobs
