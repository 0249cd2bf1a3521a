"""Telling monitoring what the models are asked."""

from collections.abc import Callable, Mapping

import numpy as np

from app.predictions.binding import Bound
from app.predictions.cache import ServedModel

# The model, the number of rows, and by feature the counts of missing values and of unseen levels. A feature
# with none is left out, and an unseen level is not counted as missing too. Called on any thread.
Observer = Callable[[ServedModel, int, Mapping[str, int], Mapping[str, int]], None]

observers: list[Observer] = []


def observe(served: ServedModel, bound: Bound) -> None:
    missing = {}
    if np.count_nonzero(is_missing := np.isnan(bound.values)):
        for name, n_without_value in zip(served.needs.wanted, is_missing.sum(axis=0).tolist(), strict=True):
            if count := n_without_value - bound.unseen.get(name, 0):
                missing[name] = count
    for observer in observers:
        observer(served, len(bound.values), missing, bound.unseen)
