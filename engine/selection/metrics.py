"""Metrics, as scikit-learn defines them. One that the rows leave undefined is None."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from engine.arrays import Floats, Ints, plain
from engine.data.columns import Label, Task
from engine.data.examples import MAX_TARGET, Examples, check_numbers, check_weights, one_a_row
from engine.errors import InputError
from engine.model.model import Model
from engine.predict import Predictor
from engine.predict.predictor import decide
from engine.selection.thresholds import Sweep

_AVERAGED = [
    f"{rate}_{average}" for rate in ("precision", "recall", "f1") for average in ("macro", "weighted")
]
METRICS: dict[Task, list[str]] = {
    "classification": ["accuracy", "balanced_accuracy", *_AVERAGED, "log_loss", "roc_auc"],
    "regression": ["r2", "rmse", "mae"],
}
# scikit-learn's names for the losses. The scores keep our sign, and the reply gives our name.
_OTHER_NAMES = {
    "neg_log_loss": "log_loss",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
    "roc_auc_ovr": "roc_auc",
}
# Its scorers that have no twin here, each with the nearest that there is.
_NEAREST = {
    **{rate: f"{rate}_macro or {rate}_weighted" for rate in ("precision", "recall", "f1")},
    **{f"{rate}_micro": "accuracy, which equals it" for rate in ("precision", "recall", "f1")},
    **dict.fromkeys(("neg_mean_squared_error", "mean_squared_error", "mse"), "rmse, its square root"),
}
LOWER_IS_BETTER = ("log_loss", "rmse", "mae")
# These are a function of one mean over rows, so a tree's follow from sums at its nodes.
ADDITIVE = ("accuracy", "log_loss", "r2", "rmse", "mae")

_EPSILON = np.finfo(np.float64).eps


def check_scoring(scoring: str | None, task: Task) -> str:
    """The metric to choose by: accuracy or r2 unless given."""
    scoring = _OTHER_NAMES.get(scoring or "", scoring)
    if scoring is not None and scoring not in METRICS[task]:
        nearest = _NEAREST.get(scoring, "")
        remedy = f" Write {nearest}." if nearest.startswith(tuple(METRICS[task])) else ""
        message = f"scoring for {task} must be one of {', '.join(METRICS[task])}, not {scoring!r}.{remedy}"
        raise InputError("invalid_parameter", message)
    return scoring or METRICS[task][0]


def evaluate(model: Model, values: Floats, labels: Any, weights: Any = None) -> dict[str, Any]:
    """Every metric of a model on encoded rows and their labels."""
    return judge(Predictor(model), values, labels, weights).report(curves=True)


def judge(predictor: Predictor, values: Floats, labels: Any, weights: Any = None) -> "Scores":
    """A label that the model has never seen counts as a class that it gives no chance."""
    if not len(values):
        raise InputError("empty_table", "There are no labelled rows to evaluate on.")
    labels = one_a_row(labels, len(values), "target")
    weights = None if weights is None else check_weights(weights, len(values))
    outputs, classes = predictor.outputs(values), predictor.model.classes
    if classes is None:
        return Scores(check_numbers(labels, "target", -MAX_TARGET, MAX_TARGET), outputs, None, weights)
    positions = {label: position for position, label in enumerate(classes)}
    target = np.array([positions.setdefault(label, len(positions)) for label in labels.tolist()], np.float64)
    for unseen in map(plain, list(positions)[len(classes) :]):
        is_label = isinstance(unseen, Label) and unseen == unseen
        if not is_label or isinstance(unseen, str) != isinstance(classes[0], str):
            message = (
                f"The target holds {unseen!r:.80}, but the model's classes are such as {classes[0]!r:.80}."
            )
            raise InputError("invalid_target", f"{message} Give each row a label of that kind.")
    outputs = np.pad(outputs, ((0, 0), (0, len(positions) - len(classes))))
    return Scores(target, outputs, tuple(positions), weights, predictor.model.threshold)


def row_terms(metric: str, target: Floats, outputs: Floats) -> Floats:
    """What each row adds to one of the `ADDITIVE` metrics."""
    if metric == "accuracy":
        return np.asarray(decide(outputs, None) == target, np.float64)
    if metric == "log_loss":
        chances = outputs[np.arange(len(target)), target.astype(np.intp)]
        return np.asarray(-np.log(chances.clip(_EPSILON, 1 - _EPSILON)))
    return np.abs(outputs - target) if metric == "mae" else (outputs - target) ** 2


def from_mean_term(metric: str, means: Floats, target: Floats, weights: Floats | None) -> Floats:
    if metric == "rmse":
        return np.sqrt(means)
    if metric != "r2":
        return means
    if len(target) < 2:
        return np.full_like(means, np.nan)
    shifted = target - target[0]  # a constant target must have a variance of exactly 0
    variance = np.average((shifted - np.average(shifted, weights=weights)) ** 2, weights=weights)
    with np.errstate(over="ignore"):
        return np.asarray(1 - means / variance if variance else means == 0, np.float64)


class Scores:
    """How well `outputs`, as a `Predictor` gives them, meet an encoded target."""

    def __init__(
        self,
        target: Floats,
        outputs: Floats,
        classes: Sequence[Label] | None,
        weights: Floats | None,
        threshold: float | None = None,
    ) -> None:
        self._threshold = threshold
        self._target, self._outputs, self._classes, self._weights = target, outputs, classes, weights

    @classmethod
    def of(
        cls, examples: Examples, outputs: Floats, threshold: float | None = None, rows: Ints | None = None
    ) -> Self:
        """`outputs` are for these `rows` of the examples, by default all."""
        part = slice(None) if rows is None else rows
        weights = None if examples.weights is None else examples.weights[part]
        return cls(examples.target[part], outputs, examples.classes, weights, threshold)

    @cached_property
    def sweep(self) -> Sweep:
        """Of the second class against the rest."""
        return self._sweep_of(1)

    def metric(self, name: str) -> float:
        """NaN where undefined."""
        if name == "accuracy":
            return float(np.average(self._decisions == self._target, weights=self._weights))
        if name in ADDITIVE:
            mean = np.average(row_terms(name, self._target, self._outputs), weights=self._weights)
            return float(from_mean_term(name, np.asarray(mean), self._target, self._weights))
        if name == "roc_auc":
            return self._roc_auc()
        support, predicted = self._confusion.sum(axis=1), self._confusion.sum(axis=0)
        if name == "balanced_accuracy":
            return float(self._rates["recall"][support > 0].mean())
        rate, average = name.split("_")
        return float(
            np.average(
                self._rates[rate], weights=support if average == "weighted" else support + predicted > 0
            )
        )

    def report(self, curves: bool = False) -> dict[str, Any]:
        """Only two classes have `curves`."""
        task: Task = "regression" if self._classes is None else "classification"
        report: dict[str, Any] = {"n_rows": len(self._target)}
        report |= {name: finite_or_none(self.metric(name)) for name in METRICS[task]}
        if self._classes is not None:
            columns = {**self._rates, "support": self._confusion.sum(axis=1)}
            rows = zip(self._classes, *(column.tolist() for column in columns.values()), strict=True)
            report["confusion_matrix"] = self._confusion.tolist()
            report["per_class"] = [dict(zip(("class", *columns), row, strict=True)) for row in rows]
        if curves and len(self._classes or ()) == 2:
            report |= self.sweep.curves()
        return report

    @cached_property
    def _decisions(self) -> Ints:
        return decide(self._outputs, self._threshold)

    @cached_property
    def _confusion(self) -> Any:
        """True classes down, predicted ones across."""
        size = self._outputs.shape[1]
        cells = self._target.astype(np.intp) * size + self._decisions
        return np.bincount(cells, self._weights, size * size).reshape(size, size)

    @cached_property
    def _rates(self) -> dict[str, Floats]:
        right, support, predicted = self._confusion.diagonal(), self._confusion.sum(1), self._confusion.sum(0)
        wholes = {"precision": predicted, "recall": support, "f1": (support + predicted) / 2}
        return {name: right / np.where(whole > 0, whole, 1) for name, whole in wholes.items()}

    def _roc_auc(self) -> float:
        """With more than two classes, the plain mean of each present class against the rest."""
        present = np.flatnonzero(self._confusion.sum(axis=1))
        if len(present) < 2:
            return np.nan
        if self._outputs.shape[1] == 2:
            return self.sweep.area()
        return float(np.mean([self._sweep_of(code).area() for code in present.tolist()]))

    def _sweep_of(self, code: int) -> Sweep:
        return Sweep(self._outputs[:, code], self._target == code, self._weights)


def finite_or_none(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
