"""Explanations that the model alone can give, and asking a worker for those that need rows."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from app.errors import ConflictError
from app.explanations.schemas import DependenceOptions, ExplainOptions, ImportanceOptions, RowOptions
from app.jobs import service as jobs
from app.jobs.runner import Runner
from app.models.references import find_ready_model
from app.pictures.studio import draw
from app.predictions.binding import Bound, bind_upload
from app.predictions.cache import ServedModel
from app.schemas import as_messages
from app.storage.database import Database
from app.storage.queries import find_named
from app.storage.tables import DatasetRow
from app.tables import Upload, find_column
from app.tables.names import fitting_names, suggestion
from engine.arrays import Floats
from engine.data.cells import fold
from engine.errors import InputError, quoted
from engine.explain.decisions import explain_rows
from engine.explain.importance import impurity_importances
from engine.explain.nodes import tree_nodes
from engine.explain.rules import tree_rules
from engine.explain.wording import Wording
from engine.export.dot import BITMAP_ROOM, tree_dot
from engine.export.svg import tree_svg
from engine.export.text import tree_text
from engine.labels import by_class
from engine.selection.metrics import check_scoring

# Threads of their own, so that long explanations never take those that predictions run on.
_explaining = ThreadPoolExecutor(4, thread_name_prefix="namu-explain")
_TREE_WRITERS: dict[str, Callable[..., str]] = {"text": tree_text, "dot": tree_dot, "svg": tree_svg}
_ON_ROWS = ("permutation", "shap")
_METHODS_THAT_TAKE = {
    **dict.fromkeys(("dataset_id", "max_rows", "seed"), _ON_ROWS),
    **dict.fromkeys(("scoring", "repeats"), ("permutation",)),
}


@dataclass(frozen=True)
class Question:
    task: str
    ref: str
    dataset: str | None
    arguments: dict[str, Any]


def wording_of(served: ServedModel) -> Wording:
    metadata = served.metadata
    spelled = {column.name: column.labels for column in metadata.table_format.columns if column.labels}
    return Wording(served.model, metadata.target, metadata.class_names, spelled)


def tree(served: ServedModel, index: int, max_depth: int | None) -> dict[str, Any]:
    return {"nodes": tree_nodes(served.model, index, max_depth)}


def tree_written(served: ServedModel, format: str, index: int, max_depth: int | None) -> str:
    return _TREE_WRITERS[format](wording_of(served), index, max_depth)


async def tree_as_png(served: ServedModel, index: int, max_depth: int | None) -> bytes:
    dot = await asyncio.to_thread(tree_dot, wording_of(served), index, max_depth, BITMAP_ROOM)
    return await draw("app.pictures.graphs:draw_graph", "png", dot)


def rules(
    served: ServedModel, index: int = 0, collapse: bool = False, offset: int = 0, limit: int = 100
) -> dict[str, Any]:
    """A page of `Rule`s."""
    items, total = tree_rules(wording_of(served), index, collapse, slice(offset, offset + limit))
    return {"items": items, "total": total}


async def explain(served: ServedModel, upload: Upload, options: ExplainOptions) -> dict[str, Any]:
    """An `Explanations` reply."""

    def work() -> dict[str, Any]:
        return explain_bound(served, bind_upload(served, upload, options), options.label, options.index)

    return await asyncio.wrap_future(_explaining.submit(work))


def explain_bound(
    served: ServedModel, bound: Bound, label: str | None = None, index: int = 0
) -> dict[str, Any]:
    position = None if label is None else _class_position(served, label)
    answer = explain_rows(
        served.predictor, served.explainer, wording_of(served), bound.values, position, index
    )
    return {"model": served.identity, **answer, "warnings": as_messages(bound.notices)}


async def importances(
    database: Database, runner: Runner, served: ServedModel, options: ImportanceOptions
) -> dict[str, Any]:
    """An `Importances` reply."""
    for name, methods in _METHODS_THAT_TAKE.items():
        if (
            options.method not in methods
            and getattr(options, name) != type(options).model_fields[name].default
        ):
            message = f"{name} is for the method {' or '.join(methods)}, not {options.method}."
            raise InputError("invalid_parameter", message)
    if options.method == "impurity":
        shares = await asyncio.to_thread(impurity_importances, served.model)
        return {"method": "impurity", "items": ranked(served, importance=shares), "warnings": []}
    scoring = check_scoring(options.scoring, served.model.task)
    return await _measure(
        database, runner, served, options.method, options, scoring=scoring, repeats=options.repeats
    )


async def partial_dependence(
    database: Database, runner: Runner, served: ServedModel, options: DependenceOptions
) -> dict[str, Any]:
    """A `Dependence` reply."""
    names = [feature.name for feature in served.model.features]
    if not fitting_names(options.feature, names):
        message = f"The model has no feature {quoted(options.feature)}. {suggestion(options.feature, names)}"
        raise InputError("unknown_column", message)
    feature = names.index(find_column(options.feature, names))
    position = None if options.label is None else _class_position(served, options.label)
    answer = await _measure(
        database, runner, served, "dependence", options, feature=feature, points=options.points
    )
    if position is None:
        return answer
    items = [item | {"average": [item["average"][position]]} for item in answer["items"]]
    return answer | {"classes": [answer["classes"][position]], "items": items}


def ranked(served: ServedModel, **columns: Floats) -> list[dict[str, Any]]:
    """An item for each feature, the largest `importance` first."""
    return [
        {"feature": served.model.features[position].name}
        | {name: column[position].tolist() for name, column in columns.items()}
        for position in (-columns["importance"]).argsort(kind="stable").tolist()
    ]


async def ask_worker(database: Database, runner: Runner, question: Question, seconds: float) -> Any:
    job_id = await asyncio.to_thread(_queue, database, question)
    try:
        job = await runner.wait(job_id, seconds)
    finally:  # nobody can come back for the answer, and a worker stops when its job is gone
        await asyncio.to_thread(jobs.forget, database, job_id)
    if job.status in jobs.UNFINISHED:
        cause = "No worker took this up" if job.status == "queued" else "The work did not finish"
        message = f"{cause} within {seconds:g} s. Ask again; the API takes a longer `wait`."
        raise ConflictError("timed_out", message)
    if job.status != "ready":
        raise jobs.failure_of(job)
    return job.result


def _queue(database: Database, question: Question) -> str:
    with database.writing() as session:
        model = find_ready_model(session, question.ref)
        dataset_id = model.recipe["dataset_id"]
        if question.dataset is not None:
            dataset_id = find_named(session, DatasetRow, "dataset", question.dataset).id
        if not dataset_id:
            message = (
                "This needs rows, and an imported model has none. Upload some, and pass their dataset_id."
            )
            raise ConflictError("dataset_gone", message)
        payload = {"model_id": model.id, "dataset_id": dataset_id, **question.arguments}
        return jobs.enqueue(session, question.task, payload).id


async def _measure(
    database: Database, runner: Runner, served: ServedModel, task: str, options: RowOptions, **arguments: Any
) -> dict[str, Any]:
    arguments |= {"max_rows": options.max_rows, "seed": options.seed}
    question = Question(task, str(served.identity["id"]), options.dataset_id, arguments)
    return dict(await ask_worker(database, runner, question, options.wait))


def _class_position(served: ServedModel, written: str) -> int:
    """By its label as it is, else by its display name, else by its label in another spelling."""
    classes = served.model.classes or ()
    labels, names = [str(label) for label in classes], served.metadata.class_names
    if written not in labels:
        for spell in (str, fold):
            named = [label for label in labels if label in names and spell(names[label]) == spell(written)]
            if len(named) == 1:
                return labels.index(named[0])
    [position] = by_class("class", {written: None}, classes)
    return position
