"""The job that finds how far a regression model misses. Only worker processes import this module."""

import numpy as np
import polars as pl

from app.jobs import service as jobs
from app.jobs.worker import Progress
from app.models.labelled import labelled_rows
from app.models.planning import holdout_of
from app.models.schemas import Recipe
from app.models.training import model_of, training_table
from app.storage.blobs import read_blob
from app.storage.database import Database
from engine.data.encode import encode
from engine.data.examples import Examples
from engine.errors import InputError
from engine.model.format import loads
from engine.predict import Predictor
from engine.selection.splitting import holdout_rows

MOST_ROWS = 1500


def sample_residuals(database: Database, attempt: jobs.Attempt, _: Progress) -> None:
    """On the held-out rows, or on the training rows of a model that held none out."""
    row = model_of(database, attempt)
    assert row.blob_id is not None  # only a ready model is asked about
    recipe = Recipe.model_validate(row.recipe)
    if recipe.task != "regression":
        raise InputError("not_regression", "Residuals are for regression. See the confusion matrix.")
    table = training_table(database, recipe.dataset_id)
    rows = labelled_rows(table, recipe.target, recipe.task, recipe.weight)
    target = rows.target.to_numpy()
    if holdout := holdout_of(recipe):
        shuffled = holdout_rows(Examples((), np.empty((len(target), 0)), target, None, None), holdout)[0].test
    else:
        shuffled = np.random.default_rng(0).permutation(len(target))
    sample, model = shuffled[:MOST_ROWS], loads(read_blob(database, row.blob_id))
    frame = pl.DataFrame([rows.frame.get_column(feature.name).gather(sample) for feature in model.features])
    predicted = Predictor(model).outputs(encode(frame, model.features).values)
    misses = target[sample] - predicted
    answer = {"predicted": predicted.tolist(), "misses": misses.tolist(), "n_rows": len(shuffled)}
    with database.writing() as session:
        jobs.finish(session, attempt, answer)
