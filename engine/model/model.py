"""A trained model: everything that predicting and explaining need, and none of the rows."""

from dataclasses import dataclass, field
from typing import Any, Literal

from engine.arrays import Floats
from engine.data.columns import Feature, Label, Task
from engine.errors import InputError
from engine.model.trees import Trees


@dataclass(frozen=True)
class Linear:
    """A logistic model. A number, boolean or date has one term, and a category one for each level."""

    centre: Floats  # by feature; it also stands in for a missing value
    scale: Floats  # by feature
    coefficients: Floats  # (terms, outputs): one output for two classes, otherwise one a class
    intercepts: Floats


@dataclass(frozen=True)
class Calibration:
    """How far a regression forest missed rows that it had not seen.

    A miss is measured in units of the trees' standard deviation at that row, plus `floor`.
    """

    floor: float
    misses: Floats  # ascending, evenly spaced by rank


Link = Literal["identity", "log", "logit", "softmax"]


@dataclass(frozen=True)
class Boosting:
    """How boosted trees add up to scores. Tree t adds its leaf's value to score t % len(baseline).

    The link says what the scores are: the value, its logarithm, the second class's log-odds, or a
    logit for each class.
    """

    baseline: Floats
    link: Link
    # `{metric, train, validation, n_iter}`, where the model was trained; its file leaves this out
    learning_curve: dict[str, Any] | None = None


@dataclass(frozen=True)
class Model:
    algorithm: str
    features: tuple[Feature, ...]
    classes: tuple[Label, ...] | None  # None for regression
    params: dict[str, Any]
    body: Trees | Linear
    calibration: Calibration | None = None
    metadata: dict[str, Any] = field(default_factory=dict)  # the caller's own JSON, stored as it is
    boosting: Boosting | None = None  # without it, the trees' outputs are averaged
    threshold: float | None = None  # of two classes, the second is predicted from this probability up

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @property
    def trees(self) -> Trees:
        if not isinstance(self.body, Trees):
            raise InputError("not_a_tree", f"A {self.algorithm} model has no trees. See its coefficients.")
        return self.body

    def tree(self, index: int) -> Trees:
        if not 0 <= index < len(self.trees):
            raise InputError("no_such_tree", f"index must be from 0 to {len(self.trees) - 1}, not {index}.")
        return self.trees.tree(index)


def term_counts(features: tuple[Feature, ...]) -> list[int]:
    """How many terms of a `Linear` model each feature has."""
    return [len(feature.levels) if feature.type == "category" else 1 for feature in features]
