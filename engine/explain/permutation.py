"""Permutation importance: how much worse a model scores once a feature's values are shuffled among the rows.

Only a row whose path through a tree tests the feature can end elsewhere, so only those are sent down again.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from engine.arrays import Floats, Ints, Mask, for_kernel
from engine.data.examples import Examples
from engine.errors import InputError
from engine.kernel import kernel
from engine.model.model import Linear, Model
from engine.predict import Predictor
from engine.predict.routing import Router
from engine.predict.sums import empty_sums, n_scores, outputs_of
from engine.selection.metrics import LOWER_IS_BETTER, Scores
from engine.threads import run_each, thread_count

_MOST_PATHS = 2**27  # one leaf is kept for each tree and row


def permutation_losses(
    model: Model, rows: Examples, scoring: str, repeats: int = 5, seed: int = 0, n_jobs: int | None = None
) -> tuple[float, Floats]:
    """The score on the rows as they are, and (features, repeats) of how much worse each shuffle makes it."""

    def score(outputs: Floats) -> float:
        return Scores(rows.target, outputs, model.classes, rows.weights, model.threshold).metric(scoring)

    values, rng = for_kernel(rows.values), np.random.default_rng(seed)
    intact = score(Predictor(model, n_jobs).outputs(values))
    if not np.isfinite(intact):
        message = (
            f"These rows leave {scoring} undefined. Choose another scoring, or a dataset with more rows."
        )
        raise InputError("too_few_rows", message)
    orders = [rng.permutation(len(rows)) for _ in range(repeats)]
    predictor_for = (
        _linear_predictors(model) if isinstance(model.body, Linear) else _tree_predictors(model, values)
    )

    def shuffled_scores(feature: int) -> list[float]:
        if (predict := predictor_for(feature)) is None:
            return [intact] * repeats
        return [score(predict(shuffled)) for shuffled in _shuffles(values, feature, orders)]

    scores = np.array(run_each(shuffled_scores, range(len(model.features)), thread_count(n_jobs)))
    return intact, scores - intact if scoring in LOWER_IS_BETTER else intact - scores


def _shuffles(values: Floats, feature: int, orders: Sequence[Ints]) -> Iterator[Floats]:
    shuffled = values.copy()
    for order in orders:
        shuffled[:, feature] = values[order, feature]
        yield shuffled


# Given a feature, what predicts the rows with that feature altered; None if nothing can change.
_PredictorFor = Callable[[int], Callable[[Floats], Floats] | None]


def _linear_predictors(model: Model) -> _PredictorFor:
    return lambda _: Predictor(model, 1).outputs


def _tree_predictors(model: Model, values: Floats) -> _PredictorFor:
    trees = model.trees
    if len(values) > (most := _MOST_PATHS // len(trees)):
        raise InputError("too_many_rows", f"With {len(trees):,} trees, max_rows can be at most {most:,}.")
    router = Router(trees, n_scores(model))
    leaves, parent = router.leaves(values), trees.parent
    tested_above = trees.feature[parent].astype(np.int32)
    tested_above[trees.roots] = -1
    used = set(np.unique(tested_above).tolist())

    def predictor_for(feature: int) -> Callable[[Floats], Floats] | None:
        if feature not in used:
            return None
        below = tested_above == feature
        _mark_descendants(parent, below)
        affected = np.packbits(below[leaves], axis=1, bitorder="little")
        settled = empty_sums(model, len(values))
        router.add_outputs(values, settled, ~affected)

        def predict(altered: Floats) -> Floats:
            sums = settled.copy()
            router.add_outputs(altered, sums, affected)
            return outputs_of(model, sums)

        return predict

    return predictor_for


@kernel
def _mark_descendants(parent: Ints, marks: Mask) -> None:
    for node in range(len(parent)):
        marks[node] |= marks[parent[node]]
