"""Permutation importance: how much worse a model scores once a feature is shuffled among the rows."""

import threading
from collections.abc import Callable
from functools import partial

import numpy as np

from engine.arrays import Floats
from engine.data.examples import Examples
from engine.errors import InputError
from engine.explain.altered import RoutedRows
from engine.model.model import Linear, Model
from engine.predict import Predictor
from engine.predict.sums import outputs_of
from engine.selection.metrics import LOWER_IS_BETTER, Scores
from engine.threads import run_each, thread_count

_MOST_PATHS = 2**27  # to keep, of each row through each tree, at 8 bytes


def permutation_losses(
    model: Model, rows: Examples, scoring: str, repeats: int = 5, seed: int = 0, n_jobs: int | None = None
) -> tuple[float, Floats]:
    """The score on the rows as they are, and (features, repeats) of how much worse each shuffle makes it."""

    def score(outputs: Floats) -> float:
        return Scores(rows.target, outputs, model.classes, rows.weights, model.threshold).metric(scoring)

    values, rng, predictor = rows.values, np.random.default_rng(seed), Predictor(model, n_jobs)
    intact = score(predictor.outputs(values))
    if not np.isfinite(intact):
        message = (
            f"These rows leave {scoring} undefined. Choose another scoring, or a dataset with more rows."
        )
        raise InputError("too_few_rows", message)
    orders = [rng.permutation(len(rows)) for _ in range(repeats)]
    keeps_paths = not isinstance(model.body, Linear) and len(values) * len(model.body) <= _MOST_PATHS
    predictor_for = _rerouting(predictor, values) if keeps_paths else _predicting_afresh(model, values)

    def shuffled_scores(feature: int) -> list[float]:
        if (predict := predictor_for(feature)) is None:
            return [intact] * repeats
        column = values[:, feature].copy()
        return [score(predict(column[order])) for order in orders]

    scores = np.array(run_each(shuffled_scores, range(len(model.features)), thread_count(n_jobs)))
    return intact, scores - intact if scoring in LOWER_IS_BETTER else intact - scores


# Given a feature, what predicts the rows with another column in its place; None if nothing can change.
_PredictorFor = Callable[[int], Callable[[Floats], Floats] | None]


def _predicting_afresh(model: Model, values: Floats) -> _PredictorFor:
    predictor, own = Predictor(model, 1), threading.local()  # one copy of the rows for each thread

    def predict(feature: int, column: Floats) -> Floats:
        if not hasattr(own, "rows"):
            own.rows = values.copy()
        own.rows[:, feature] = column
        outputs = predictor.outputs(own.rows)
        own.rows[:, feature] = values[:, feature]
        return outputs

    return lambda feature: partial(predict, feature)


def _rerouting(predictor: Predictor, values: Floats) -> _PredictorFor:
    routed = RoutedRows(predictor, values)

    def predictor_for(feature: int) -> Callable[[Floats], Floats] | None:
        sums_of = routed.sums_with(feature)
        return (lambda column: outputs_of(predictor.model, sums_of(column))) if sums_of else None

    return predictor_for
