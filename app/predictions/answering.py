"""A model's answer to bound rows. Every protocol's reply is made from one of these."""

from typing import Any, NamedTuple

from app.predictions.binding import Bound
from app.predictions.cache import ServedModel
from app.predictions.observe import observe
from engine.arrays import Floats


class Answer(NamedTuple):
    outputs: Floats  # (rows, classes) of probabilities, or for regression (rows,) of values
    predictions: list[Any]
    intervals: Floats | None  # (rows, 2)


def answer(
    served: ServedModel, bound: Bound, threshold: float | None = None, interval: float | None = None
) -> Answer:
    predictor = served.predictor
    outputs = predictor.outputs(bound.values)
    predictions = predictor.predictions(outputs, threshold)
    intervals = None if interval is None else predictor.intervals(bound.values, interval)
    observe(served, bound)
    return Answer(outputs, predictions, intervals)
