"""Starting trainings and searches, waiting for them, and stopping them."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar, Unpack, cast, overload

from app.client.bodies import Table, is_frame, json_body
from app.client.catalogue import Catalogue
from app.client.connection import route
from app.client.errors import InvalidInputError, JobError, NamuError, TimedOutError, UnreachableError
from app.client.options import ReadOptions, SearchOptions, TrainOptions, as_request
from app.client.progress import reporting
from app.client.results import Dataset, Model, Search

AnyJob = TypeVar("AnyJob", bound=Model | Search)

SHORTEST_PAUSE_SECONDS = 0.01
LONGEST_PAUSE_SECONDS = 1.0
# A job outlives a restart of the service, so a wait for it should too.
OUTAGE_SECONDS = 60.0


class Training(Catalogue):
    def train(
        self,
        data: "Dataset | Table",
        target: Any,
        *,
        read: ReadOptions | None = None,
        wait: bool = True,
        **options: Unpack[TrainOptions],
    ) -> Model:
        """Train on a stored dataset, or on a table that is uploaded first under the options in `read`.

        Returns once the model is ready, or with `wait=False` once it is queued. Ctrl-C cancels the training.
        """
        return self._run("models", self._as_model, data, read or {}, as_request(target, options), wait)

    def search(
        self,
        data: "Dataset | Table",
        target: Any,
        space: Mapping[str, Any],
        *,
        read: ReadOptions | None = None,
        wait: bool = True,
        **options: Unpack[SearchOptions],
    ) -> Search:
        """As `train`, with the best of the parameters in `space`: for each, its values or a distribution."""
        request = as_request(target, options) | {"space": space}
        return self._run("searches", Search.from_json, data, read or {}, request, wait)

    @overload
    def wait(self, job: str, timeout: float | None = None) -> Model: ...
    @overload
    def wait(self, job: AnyJob, timeout: float | None = None) -> AnyJob: ...
    def wait(self, job: str | Model | Search, timeout: float | None = None) -> Model | Search:
        """The model or search once it is ready. If `timeout` seconds pass first, the work goes on."""
        job = self._poll(self._as_job(job), math.inf if timeout is None else timeout)
        if job.status != "ready":
            error = job.error or {"code": "cancelled", "message": f"{job.name} was cancelled."}
            raise JobError(error["code"], error["message"])
        if isinstance(job, Model):
            self._warn(job.warnings)
        elif job.model_id:
            self._warn(self.get_model(job.model_id).warnings)
        return job

    @overload
    def cancel(self, job: str) -> Model: ...
    @overload
    def cancel(self, job: AnyJob) -> AnyJob: ...
    def cancel(self, job: str | Model | Search) -> Model | Search:
        """Stop a training or a search. One that has finished stays as it is; its `status` tells."""
        return self._call_on(self._as_job(job), "POST", "cancel")

    def _as_job(self, job: str | Model | Search) -> Model | Search:
        return self.get_model(job) if isinstance(job, str) else job

    def _call_on(self, job: AnyJob, method: str, *parts: str) -> AnyJob:
        """The job as it is after the call."""
        collection = "models" if isinstance(job, Model) else "searches"
        reply = self._connection.json(method, route(collection, job.id, *parts), safe=True)
        return cast(AnyJob, self._as_model(reply) if isinstance(job, Model) else Search.from_json(reply))

    def _run(
        self,
        collection: str,
        as_job: Callable[[dict[str, Any]], AnyJob],
        data: "Dataset | Table",
        read: ReadOptions,
        request: dict[str, Any],
        wait: bool,
    ) -> AnyJob:
        if isinstance(data, Dataset) and read:
            raise InvalidInputError(
                "invalid_request", "Reading options are for a file. To change a dataset, upload it again."
            )
        dataset = data if isinstance(data, Dataset) else self._upload_for(request, data, read)

        started: Future[AnyJob] = Future()

        def start() -> None:
            if started.set_running_or_notify_cancel():
                try:
                    body = json_body(request | {"dataset_id": dataset.id})
                    reply = self._connection.json("POST", route(collection), query={"wait": 0}, body=body)
                    started.set_result(as_job(reply))
                except Exception as error:
                    started.set_exception(error)

        try:
            # Ctrl-C does not interrupt another thread, and only the reply tells which job to cancel.
            threading.Thread(target=start, daemon=True).start()
            return self.wait(started.result()) if wait else started.result()
        except KeyboardInterrupt as interrupt:
            if not started.cancel():
                interrupt.add_note(self._abandon(started))
            raise
        except InvalidInputError:
            if dataset is not data:  # or each try at a request would leave a copy of the table
                with suppress(NamuError):
                    self.delete_dataset(dataset)
            raise

    def _upload_for(self, request: dict[str, Any], table: Table, read: ReadOptions) -> Dataset:
        """A frame's labels come back as they went in: "1" as text, and a categorical's 1 as a number."""
        if not is_frame(table):
            return self.upload(table, **read)
        from app.client.frames import as_spelled, categoricals, holds_text

        target, declared = as_spelled(table, request["target"]), categoricals(table)
        categories = [name for name in declared if name != target]
        if target in declared and request.get("task") is None:
            request["task"] = "classification"
        if holds_text(table, target) and request.get("task") != "regression":
            categories.append(target)
        return self._upload(table, request.get("name"), read, categories)

    def _abandon(self, started: Future[AnyJob]) -> str:
        """Cancels the job, and says how that went."""
        try:
            job = self.cancel(started.result())
        except NamuError as error:
            return f"The job could not be cancelled. {error.message}"
        label = job.ref if isinstance(job, Model) else f"The search for {job.name}"
        return f"{label} was cancelled." if job.status == "cancelled" else f"{label} had already finished."

    def _poll(self, job: AnyJob, timeout: float) -> AnyJob:
        began = heard = time.monotonic()
        with reporting(self._progress, "Training" if isinstance(job, Model) else "Searching") as show:
            while not job.is_finished:
                show(job.progress if job.status == "running" else None)
                waited = time.monotonic() - began
                # A tenth of the time so far: short work is seen at once, and long work is asked after seldom.
                pause = min(max(waited / 10, SHORTEST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)
                time.sleep(max(min(pause, timeout - waited), 0))
                try:
                    job = self._call_on(job, "GET")
                    heard = time.monotonic()
                except NamuError as error:
                    is_outage = isinstance(error, UnreachableError) or error.status == 503
                    if not is_outage or time.monotonic() - heard > OUTAGE_SECONDS:
                        error.add_note(f"The job that was waited for has the id {job.id}.")
                        raise
                if not job.is_finished and time.monotonic() - began >= timeout:
                    raise TimedOutError("timed_out", f"{job.name} is still {job.status} after {timeout:g} s.")
            show(job.progress)
        return job
