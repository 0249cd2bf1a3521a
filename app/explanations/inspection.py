"""The jobs that go back to a model's rows. Only worker processes import this module."""

from app.jobs import service as jobs
from app.jobs.worker import Progress
from app.models.labelled import labelled_rows
from app.models.planning import folds_of, holdout_of
from app.models.schemas import Recipe
from app.models.training import model_of, training_table
from app.storage.blobs import read_blob
from app.storage.database import Database
from engine.data.examples import Examples
from engine.errors import InputError, listed
from engine.model.format import loads
from engine.model.model import Model
from engine.selection.inspection import node_splits, pruning_table


def explain_split(database: Database, attempt: jobs.Attempt, _: Progress) -> None:
    model, examples, recipe = _as_trained(database, attempt)
    answer = node_splits(
        model, examples, holdout_of(recipe), attempt.payload["index"], attempt.payload["node"]
    )
    with database.writing() as session:
        jobs.finish(session, attempt, answer)


def tabulate_pruning(database: Database, attempt: jobs.Attempt, _: Progress) -> None:
    model, examples, recipe = _as_trained(database, attempt)
    scoring = recipe.cv.scoring if recipe.cv else None
    answer = pruning_table(model, examples, holdout_of(recipe), folds_of(recipe), scoring)
    with database.writing() as session:
        jobs.finish(session, attempt, answer)


def _as_trained(database: Database, attempt: jobs.Attempt) -> tuple[Model, Examples, Recipe]:
    row = model_of(database, attempt)
    assert row.blob_id is not None  # only a ready model is asked about
    recipe = Recipe.model_validate(row.recipe)
    table = training_table(database, attempt.payload["dataset_id"])
    names = [feature.name for feature in recipe.features]
    present = {*table.frame.columns, None}
    if absent := [name for name in (*names, recipe.target, recipe.weight) if name not in present]:
        raise InputError("missing_column", f"The dataset lacks {listed(absent)}, which the model trained on.")
    rows = labelled_rows(table, recipe.target, recipe.task, recipe.weight)
    return loads(read_blob(database, row.blob_id)), rows.examples(names), recipe
