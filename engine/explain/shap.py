"""SHAP values: one output of a model, shared out among each row's features."""

import math
from typing import Literal, NamedTuple

import numpy as np

from engine.arrays import Floats, Ints, offsets_of
from engine.explain.tree_shap import TreeShap
from engine.model.model import Linear, Model, term_counts
from engine.predict.linear import FARTHEST
from engine.threads import run_each, thread_count

Scale = Literal["value", "log_value", "probability", "log_odds", "logit"]
_SCALES: dict[str, Scale] = {"identity": "value", "log": "log_value", "logit": "log_odds", "softmax": "logit"}
_STEPS_WORTH_A_THREAD = 200_000


class Shares(NamedTuple):
    base_values: Floats  # by row
    contributions: Floats  # (rows, features)


class Explainer:
    """Shares add up on the scale where the model's own parts do, which `scale` names."""

    def __init__(self, model: Model, n_jobs: int | None = None) -> None:
        self.model = model
        self._threads = thread_count(n_jobs)
        body = model.body
        self._parts = body if isinstance(body, Linear) else TreeShap(body, len(model.features))
        self.scale: Scale
        if isinstance(body, Linear):
            self.scale = "log_odds" if len(body.intercepts) == 1 else "logit"
        elif model.boosting:
            self.scale = _SCALES[model.boosting.link]
        else:
            self.scale = "value" if model.classes is None else "probability"

    @property
    def steps_a_row(self) -> int:
        """A measure of the work, for setting limits."""
        return len(self.model.features) + (0 if isinstance(self._parts, Linear) else self._parts.steps_a_row)

    def shares(self, values: Floats, classes: Ints | int = 0) -> Shares:
        """Of a class, by position: one for all rows or one for each. For regression, of the value."""
        shares = Shares(np.empty(len(values)), np.empty(values.shape))
        threads = self._threads if len(values) * self.steps_a_row > _STEPS_WORTH_A_THREAD else 1
        most = len(values) if isinstance(self._parts, Linear) else self._parts.block_rows
        classes = np.full(len(values), classes)
        blocks = []
        for position in set(classes.tolist()):
            (rows,) = (classes == position).nonzero()
            n_blocks = threads * math.ceil(len(rows) / most / threads)
            # Whole vectors of rows, so that only the last block has a remainder to take one by one.
            size = min(most, 16 * math.ceil(len(rows) / n_blocks / 16))
            blocks += [(rows[start : start + size], position) for start in range(0, len(rows), size)]

        def share_out(block: tuple[Ints, int]) -> None:
            rows, position = block
            shares.base_values[rows], shares.contributions[rows] = self._of_class(values[rows], position)

        run_each(share_out, blocks, threads)
        return shares

    def _of_class(self, values: Floats, position: int) -> tuple[float, Floats]:
        if self.scale != "log_odds":
            return self._of_output(values, position)
        # Against the first of two classes, the log-odds are the second's with the other sign.
        base, contributions = self._of_output(values, 0)
        return (base, contributions) if position else (0 - base, 0 - contributions)

    def _of_output(self, values: Floats, output: int) -> tuple[float, Floats]:
        parts, boosting = self._parts, self.model.boosting
        if isinstance(parts, Linear):
            return float(parts.intercepts[output]), self._terms(parts, values, output)
        if boosting:
            base, contributions = parts.summed(values, slice(output, None, len(boosting.baseline)), 0)
            return base + boosting.baseline[output], contributions
        base, contributions = parts.summed(values, slice(None), output)
        return base / len(self.model.trees), contributions / len(self.model.trees)

    def _terms(self, linear: Linear, values: Floats, output: int) -> Floats:
        """A number counts from its training mean, and a missing value adds nothing."""
        features = self.model.features
        categorical = np.array([feature.type == "category" for feature in features])
        present = ~np.isnan(values)
        with np.errstate(over="ignore"):
            sizes = np.where(
                categorical, 1, ((values - linear.centre) / linear.scale).clip(-FARTHEST, FARTHEST)
            )
        terms = offsets_of(np.array(term_counts(features)))[:-1] + np.where(categorical & present, values, 0)
        coefficients = linear.coefficients[:, output].take(terms.astype(np.intp), mode="clip")
        return np.where(present, sizes * coefficients, 0.0)
