"""Answering a table with a model. Inputs bind by name, under the types and levels the model stores."""

from dataclasses import replace
from typing import Any

import numpy as np

from app.models.labelled import labelled_rows
from app.predictions.answering import answer
from app.predictions.binding import bind_upload
from app.predictions.cache import ServedModel
from app.predictions.schemas import EvaluateOptions, PredictOptions
from app.schemas import as_messages
from app.tables import Upload, read_for_model
from engine.data.encode import encode
from engine.errors import InputError
from engine.selection import metrics


def predict(served: ServedModel, upload: Upload, options: PredictOptions) -> dict[str, Any]:
    """A `Predictions` reply, its numbers left as arrays."""
    bound = bind_upload(served, upload, options)
    outputs, predictions, intervals = answer(served, bound, options.threshold, options.interval)
    classes = served.model.classes
    return {
        "model": served.identity,
        "predictions": predictions,
        "classes": classes,
        "probabilities": None if classes is None else np.ascontiguousarray(outputs),
        "intervals": intervals,
        "warnings": as_messages(bound.notices),
    }


def evaluate(served: ServedModel, upload: Upload, options: EvaluateOptions) -> dict[str, Any]:
    model, target = served.model, served.metadata.target
    weight = served.metadata.weight if options.weighted else None
    if options.weighted and weight is None:
        raise InputError(
            "invalid_weight", "weighted=true needs a model that was trained with a weight column."
        )
    wanted = [*served.needs.wanted, target, *([] if weight is None else [weight])]
    table = read_for_model(upload, options, replace(served.needs, wanted=wanted))
    rows = labelled_rows(table, target, model.task, weight)
    encoded = encode(rows.frame, model.features)
    return {
        "model": served.identity,
        **metrics.evaluate(model, encoded.values, rows.target.to_numpy(), rows.weights),
        "warnings": as_messages([*table.warnings, *rows.notices, *encoded.notices]),
    }
