"""A model made ready to answer."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints, for_kernel
from engine.errors import InputError
from engine.model.model import Linear, Model
from engine.predict import linear
from engine.predict.routing import EVERY_TREE, Router
from engine.predict.sums import empty_sums, n_scores, outputs_of
from engine.threads import run_each, thread_count

# Enough rows to repay fetching each tree into the cache, and few enough to stay there themselves.
_CHUNK_ROWS = 32_768
_CHUNK_CELLS = 2**20
_ROWS_NEVER_CHUNKED = 32
_VISITS_WORTH_A_THREAD = 20_000


def decide(probabilities: Floats, threshold: float | None) -> Ints:
    """With no threshold, the likeliest class: the first among equals."""
    if threshold is None:
        return np.asarray(probabilities.argmax(axis=1))
    return (probabilities[:, 1] >= threshold).astype(np.intp)


class Predictor:
    """Takes values as `engine.data.encode` gives them. Safe to share between threads."""

    def __init__(self, model: Model, n_jobs: int | None = None) -> None:
        self.model = model
        self._threads = thread_count(n_jobs)
        self._router = None if isinstance(model.body, Linear) else Router(model.body, n_scores(model))
        self.n_trees = 1 if isinstance(model.body, Linear) else len(model.body)

    @property
    def n_bytes(self) -> int:
        """The memory in its arrays and its model's, which is several times the stored file's size."""
        body = self.model.body
        owners = [body] if isinstance(body, Linear) else [body, body.outcomes, self._router]
        # Copied, since another thread may be adding a cached property.
        held = [each for owner in owners for each in vars(owner).copy().values()]
        held += [each for group in held if isinstance(group, tuple) for each in group]
        return sum({id(each): each.nbytes for each in held if isinstance(each, np.ndarray)}.values())

    def outputs(self, values: Floats) -> Floats:
        """(rows, classes) of probabilities, or for regression (rows,) of values."""
        body = self.model.body
        if isinstance(body, Linear):
            return linear.probabilities(body, self.model.features, self._checked(values), self._threads)
        return outputs_of(self.model, self.scores(values))

    def scores(self, values: Floats) -> Floats:
        """(rows, outputs): the trees' sums. For boosting, those are the scores before the link."""
        sums = empty_sums(self.model, len(values))
        self._add_outputs(values, sums)
        return sums

    def staged_outputs(self, values: Floats, rounds: Sequence[int]) -> Iterator[Floats]:
        """A boosted model's `outputs` after each of these numbers of rounds, which ascend."""
        sums = empty_sums(self.model, len(values))
        for start, stop in pairwise([0, *rounds]):
            self._add_outputs(values, sums, slice(start * sums.shape[1], stop * sums.shape[1]))
            yield outputs_of(self.model, sums.copy())

    def decisions(self, outputs: Floats, threshold: float | None = None) -> Ints:
        """Each row's predicted class, as a position in `classes`. A threshold replaces the model's own."""
        if threshold is not None and len(self.model.classes or ()) != 2:
            raise InputError("invalid_parameter", "threshold is for a model of two classes. Leave it out.")
        return decide(outputs, self.model.threshold if threshold is None else threshold)

    def predictions(self, outputs: Floats, threshold: float | None = None) -> list[Any]:
        """The values, or the labels of `decisions`."""
        classes = self.model.classes
        if classes is None and threshold is None:
            return list(outputs.tolist())
        return [(classes or ())[position] for position in self.decisions(outputs, threshold).tolist()]

    def leaves(self, values: Floats) -> Ints:
        """(trees, rows): the node where each row ends, counted across all the trees."""
        return np.hstack(self.by_chunk(lambda router, chunk, _: router.leaves(chunk), values))

    def intervals(self, values: Floats, coverage: float | Floats) -> Floats:
        """(rows, 2): the ends of a range that holds the target for that share of new rows.

        A column of coverages gives (coverages, rows, 2).
        """
        calibration = self.model.calibration
        if calibration is None:
            message = "Only a regression forest trained on enough rows gives an interval. Leave interval out."
            raise InputError("no_intervals", message)
        if not np.all((coverage > 0) & (coverage < 1)):
            raise InputError("invalid_parameter", f"interval must be between 0 and 1, not {coverage}.")
        misses = calibration.misses
        # The conformal rank: it counts the new row too, which matters when there are few.
        miss = misses[np.minimum(np.ceil(coverage * (len(misses) + 1)), len(misses)).astype(np.intp) - 1]
        leaf_values = self.model.trees.outcomes.outputs()[:, 0]

        def deviation(router: Router, chunk: Floats, _: slice) -> Floats:
            by_row = np.ascontiguousarray(leaf_values[router.leaves(chunk)].T)
            return np.asarray(by_row.std(axis=1))

        reach = miss * (np.concatenate(self.by_chunk(deviation, values, self.n_trees)) + calibration.floor)
        centre = self.outputs(values)
        return np.stack([centre - reach, centre + reach], axis=-1)

    def by_chunk(
        self, work: Callable[[Router, Floats, slice], Any], values: Floats, width: int = 1
    ) -> list[Any]:
        """`work` of the router, a chunk of rows and its span. Spans start at multiples of 8.

        `width` is how many numbers the work holds for each row.
        """
        router = self._router or Router(self.model.trees)  # a model without trees is refused there
        n_rows, n_features = self._checked(values).shape
        threads = self._threads if n_rows * self.n_trees > _VISITS_WORTH_A_THREAD else 1
        most = min(_CHUNK_ROWS, _CHUNK_CELLS // max(n_features, width) + 1)
        n_chunks = threads * max(1, math.ceil(n_rows / most / threads))
        size = 8 * max(1, math.ceil(n_rows / n_chunks / 8))
        chunks = [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]
        return run_each(
            lambda rows: work(router, for_kernel(values[rows]), rows),
            chunks,
            threads,
        )

    def _add_outputs(self, values: Floats, sums: Floats, trees: slice = EVERY_TREE) -> None:
        if self._router and len(values) <= _ROWS_NEVER_CHUNKED:  # sharing them out would take longer
            self._router.add_outputs(for_kernel(self._checked(values)), sums, trees=trees)
        else:
            self.by_chunk(
                lambda router, chunk, rows: router.add_outputs(chunk, sums[rows], trees=trees), values
            )

    def _checked(self, values: Floats) -> Floats:
        if values.ndim != 2 or values.shape[1] != len(self.model.features):
            message = (
                f"The model takes {len(self.model.features)} features, not an array of shape {values.shape}."
            )
            raise InputError("missing_feature", message)
        return values
