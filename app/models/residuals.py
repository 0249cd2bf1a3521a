"""How far a regression model misses the rows that it was tested on."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from app.datasets.service import find_dataset, load_table
from app.models.labelled import labelled_rows
from app.models.planning import holdout_of
from app.models.schemas import Recipe
from app.storage.database import Database
from engine.data.encode import encode
from engine.data.examples import Examples
from engine.errors import InputError
from engine.predict import Predictor
from engine.selection.splitting import holdout_rows

MOST_ROWS = 1500


@dataclass(frozen=True)
class Residuals:
    predicted: list[float]
    misses: list[float]  # the true value less the predicted one
    n_rows: int  # that these are a random sample of


def residuals(database: Database, recipe: Recipe, predictor: Predictor) -> Residuals:
    """On the held-out rows, or on the training rows of a model that held none out."""
    if recipe.task != "regression":
        raise InputError("not_regression", "Residuals are for regression. See the confusion matrix.")
    table = load_table(database, find_dataset(database, recipe.dataset_id))
    rows = labelled_rows(table, recipe.target, recipe.task, recipe.weight)
    target = rows.target.to_numpy()
    if holdout := holdout_of(recipe):
        shuffled = holdout_rows(Examples((), np.empty((len(target), 0)), target, None, None), holdout)[0].test
    else:
        shuffled = np.random.default_rng(0).permutation(len(target))
    sample = shuffled[:MOST_ROWS]
    features = predictor.model.features
    frame = pl.DataFrame([rows.frame.get_column(feature.name).gather(sample) for feature in features])
    predicted = predictor.outputs(encode(frame, features).values).ravel()
    return Residuals(predicted.tolist(), (target[sample] - predicted).tolist(), len(shuffled))
