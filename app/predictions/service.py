"""Answering a table with a model. Inputs bind by name, under the types and levels the model stores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from app.models.labelled import labelled_rows
from app.predictions.cache import ServedModel
from app.predictions.schemas import EvaluateOptions, PredictOptions
from app.schemas import as_messages
from app.tables import ReadOptions, Table, Upload, read_for_model
from engine.data.encode import encode
from engine.errors import InputError
from engine.selection import metrics


def predict(served: ServedModel, upload: Upload, options: PredictOptions) -> dict[str, Any]:
    """A `Predictions` reply, its numbers left as arrays."""
    model, predictor = served.model, served.predictor
    table = _read(served, upload, options)
    encoded = encode(table.frame, model.features)
    outputs = predictor.outputs(encoded.values)
    intervals = None if options.interval is None else predictor.intervals(encoded.values, options.interval)
    return {
        "model": served.identity,
        "predictions": predictor.predictions(outputs),
        "classes": model.classes,
        "probabilities": None if model.classes is None else np.ascontiguousarray(outputs),
        "intervals": intervals,
        "warnings": as_messages([*table.warnings, *encoded.notices]),
    }


def evaluate(served: ServedModel, upload: Upload, options: EvaluateOptions) -> dict[str, Any]:
    model, target = served.model, served.metadata.target
    weight = served.metadata.weight if options.weighted else None
    if options.weighted and weight is None:
        raise InputError(
            "invalid_weight", "weighted=true needs a model that was trained with a weight column."
        )
    table = _read(served, upload, options, also=[target] if weight is None else [target, weight])
    rows = labelled_rows(table, target, model.task, weight)
    encoded = encode(rows.frame, model.features)
    return {
        "model": served.identity,
        **metrics.evaluate(model, encoded.values, rows.target.to_numpy(), rows.weights),
        "warnings": as_messages([*table.warnings, *rows.notices, *encoded.notices]),
    }


def _read(served: ServedModel, upload: Upload, options: ReadOptions, also: Sequence[str] = ()) -> Table:
    model, metadata = served.model, served.metadata
    levels = {feature.name: feature.levels for feature in model.features if feature.type == "category"}
    levels[metadata.target] = tuple(label for label in model.classes or () if isinstance(label, str))
    wanted = [*(feature.name for feature in model.features), *also]
    return read_for_model(upload, options, metadata.table_format, wanted, levels, metadata.target)
