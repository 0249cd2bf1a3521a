"""The training job. Only worker processes import this module."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy.orm import Session

from app.datasets.service import find_dataset, load_table
from app.errors import ConflictError, NotFoundError
from app.jobs import service as jobs
from app.jobs.worker import Progress
from app.models.cluster import connect
from app.models.labelled import labelled_rows
from app.models.leaks import leak_notices
from app.models.planning import folds_of, holdout_of, threshold_of
from app.models.schemas import ModelMetadata, Recipe
from app.models.service import promote_if_first
from app.schemas import as_messages
from app.settings import process_settings
from app.storage.blobs import writing_with_blob
from app.storage.database import Database
from app.storage.tables import ModelRow
from app.tables import Table
from engine.data.examples import Examples
from engine.errors import Notice
from engine.explain.coefficients import coefficients
from engine.model.format import dumps
from engine.selection.experiment import Outcome, run_experiment


@dataclass(frozen=True)
class Trained:
    outcome: Outcome
    file: bytes
    notices: list[Notice]


def train(database: Database, attempt: jobs.Attempt, report: Progress) -> None:
    trained = fit(database, attempt, report)
    with writing_with_blob(database, trained.file) as (session, blob_id):
        publish(session, attempt, trained, blob_id)


def fit(
    database: Database,
    attempt: jobs.Attempt,
    report: Progress,
    candidates: Sequence[Mapping[str, Any]] | None = None,
) -> Trained:
    """With `candidates`, the best of them is fitted."""
    recipe = Recipe.model_validate(model_of(database, attempt).recipe)
    examples, metadata, leaks = _prepare(training_table(database, recipe.dataset_id), recipe)
    with connect(process_settings().dask_scheduler) as cluster:
        outcome = run_experiment(
            examples,
            recipe.algorithm,
            recipe.params,
            holdout=holdout_of(recipe),
            cv=folds_of(recipe),
            candidates=candidates,
            scoring=recipe.cv.scoring if recipe.cv else None,
            threshold=threshold_of(recipe),
            cluster=cluster,
            progress=report,
        )
    file = dumps(replace(outcome.model, metadata=metadata.model_dump(mode="json")))
    return Trained(outcome, file, [*leaks, *outcome.notices])


def publish(session: Session, attempt: jobs.Attempt, trained: Trained, blob_id: str) -> None:
    jobs.finish(session, attempt)
    model = trained.outcome.model
    row = session.get_one(ModelRow, attempt.payload["model_id"])
    row.blob_id = blob_id
    row.recipe = row.recipe | {"params": model.params, "threshold": model.threshold}  # as chosen
    row.metrics = trained.outcome.metrics
    row.coefficients = coefficients(model)
    row.warnings = row.warnings + as_messages(trained.notices)
    promote_if_first(session, row)


def model_of(database: Database, attempt: jobs.Attempt) -> ModelRow:
    with database.reading() as session:
        row = session.get(ModelRow, attempt.payload["model_id"])
    if row is None:
        raise ConflictError("model_gone", "The model was deleted before the work began.")
    return row


def training_table(database: Database, dataset_id: str) -> Table:
    try:
        return load_table(database, find_dataset(database, dataset_id))
    except NotFoundError as error:
        raise ConflictError(
            "dataset_gone", f"This needs the rows of dataset {dataset_id}, which has been deleted."
        ) from error


def _prepare(table: Table, recipe: Recipe) -> tuple[Examples, ModelMetadata, list[Notice]]:
    """A function of its own, so that the table is freed before training needs the memory."""
    rows = labelled_rows(table, recipe.target, recipe.task, recipe.weight)
    names = [feature.name for feature in recipe.features]
    metadata = ModelMetadata(
        target=recipe.target, weight=recipe.weight, class_names=recipe.class_names, table_format=table.format
    )
    leaks = leak_notices(rows.columns(names).get_columns(), rows.target, rows.task)
    return rows.examples(names), metadata, leaks
