"""Explanations that the model alone can give, and asking a worker for those that need rows."""

import asyncio
from dataclasses import dataclass
from typing import Any

from app.errors import UnavailableError
from app.explanations.schemas import FeatureImportance, Importances
from app.jobs import service as jobs
from app.jobs.runner import Runner
from app.models.references import find_ready_model
from app.pictures.studio import PictureFormat, draw
from app.predictions.cache import ServedModel
from app.storage.database import Database
from app.storage.queries import find_named
from app.storage.tables import DatasetRow
from engine.explain.importance import impurity_importances
from engine.explain.nodes import tree_nodes
from engine.explain.rules import tree_rules
from engine.explain.wording import Wording
from engine.export.dot import ROOMS, tree_dot
from engine.export.text import tree_text


@dataclass(frozen=True)
class Question:
    task: str
    ref: str
    dataset: str | None
    arguments: dict[str, int]


def wording_of(served: ServedModel) -> Wording:
    metadata = served.metadata
    spelled = {column.name: column.labels for column in metadata.table_format.columns if column.labels}
    return Wording(served.model, metadata.target, metadata.class_names, spelled)


def tree(served: ServedModel, index: int, max_depth: int | None) -> dict[str, Any]:
    return {"nodes": tree_nodes(served.model, index, max_depth)}


def tree_as_text(served: ServedModel, index: int = 0, max_depth: int | None = None) -> str:
    return tree_text(wording_of(served), index, max_depth)


def tree_as_dot(served: ServedModel, index: int = 0, max_depth: int | None = None) -> str:
    return tree_dot(wording_of(served), index, max_depth)


async def tree_picture(
    served: ServedModel, format: PictureFormat, index: int = 0, max_depth: int | None = None
) -> bytes:
    dot = await asyncio.to_thread(tree_dot, wording_of(served), index, max_depth, ROOMS[format])
    return await draw("app.pictures.graphs:draw_graph", format, dot)


def rules(
    served: ServedModel, index: int = 0, collapse: bool = False, offset: int = 0, limit: int = 100
) -> dict[str, Any]:
    """A page of `Rule`s."""
    items, total = tree_rules(wording_of(served), index, collapse, slice(offset, offset + limit))
    return {"items": items, "total": total}


def importances(served: ServedModel) -> Importances:
    items = [
        FeatureImportance(feature=feature.name, importance=share)
        for feature, share in zip(served.model.features, impurity_importances(served.model), strict=True)
    ]
    return Importances(method="impurity", items=sorted(items, key=lambda item: -item.importance))


async def ask_worker(database: Database, runner: Runner, question: Question, seconds: float) -> Any:
    job_id = await asyncio.to_thread(_queue, database, question)
    try:
        job = await runner.wait(job_id, seconds)
    finally:  # nobody can come back for the answer, and a worker stops when its job is gone
        await asyncio.to_thread(jobs.forget, database, job_id)
    if job.status in jobs.UNFINISHED:
        raise UnavailableError(
            "timed_out", f"No answer within {seconds:g} s. Ask again with a longer `wait`."
        )
    if job.status != "ready":
        raise jobs.failure_of(job)
    return job.result


def _queue(database: Database, question: Question) -> str:
    with database.writing() as session:
        model = find_ready_model(session, question.ref)
        dataset_id = model.recipe["dataset_id"]
        if question.dataset is not None:
            dataset_id = find_named(session, DatasetRow, "dataset", question.dataset).id
        payload = {"model_id": model.id, "dataset_id": dataset_id, **question.arguments}
        return jobs.enqueue(session, question.task, payload).id
