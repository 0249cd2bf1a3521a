"""Two classes, judged at every decision threshold: the curves, and the best threshold."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from engine.arrays import Floats, Mask
from engine.data.columns import Label
from engine.errors import InputError

ThresholdMetric = Literal["f1", "f1_macro", "balanced_accuracy", "accuracy"]
CURVE_POINTS = 100
_TIE = 1e-12  # merits this close differ only by the order of summing


@dataclass(frozen=True)
class ThresholdGoal:
    """The best `metric`, or the least `costs`: true classes down and predicted ones across."""

    metric: ThresholdMetric | None = None
    costs: list[list[float]] | None = None
    positive: Label | None = None  # the class whose f1 counts; by default the second


def check_threshold(given: float | ThresholdGoal, classes: tuple[Label, ...] | None) -> None:
    if classes is None or len(classes) != 2:
        found = "is a regression" if classes is None else f"has {len(classes)}"
        raise _refusal(f"threshold is for a target of two classes, and this one {found}. Leave it out.")
    if not isinstance(given, ThresholdGoal):
        if not 0 <= given <= 1:
            raise _refusal(f"threshold must be from 0 to 1, not {given}.")
    elif (given.metric is None) == (given.costs is None):
        raise _refusal(f"threshold takes either costs or a metric: {', '.join(get_args(ThresholdMetric))}.")
    elif given.positive is not None and (given.metric != "f1" or given.positive not in classes):
        raise _refusal(f"threshold.positive goes with the metric f1, and is one of {list(classes)}.")
    elif given.costs is not None:
        if [len(row) for row in given.costs] != [2, 2] or not np.abs(given.costs).max() < 1e100:
            raise _refusal("threshold.costs must be two rows of two numbers, as in [[0, 1], [5, 0]].")
        (right_first, wrong_first), (wrong_second, right_second) = given.costs
        if wrong_first <= right_first or wrong_second <= right_second:
            raise _refusal(
                "In each row of threshold.costs, the wrong prediction must cost more than the right one. "
                f"True classes run down and predicted ones across, in the order {list(classes)}."
            )


class Sweep:
    """The weight of each class that is called the second, as the threshold falls through the chances."""

    def __init__(self, chances: Floats, is_second: Mask, weights: Floats | None) -> None:
        # Trees give most rows no chance of most classes, and those rows need no sorting.
        some = np.flatnonzero(chances > 0)
        distinct, rank_of_some = np.unique(-chances[some], return_inverse=True)
        rank = np.full(len(chances), len(distinct))
        rank[some] = rank_of_some
        self._chances = -distinct if len(some) == len(chances) else np.append(-distinct, 0.0)
        self._by_chance = np.bincount(2 * rank + is_second, weights, 2 * len(self._chances)).reshape(-1, 2)
        self._wrong, self._right = np.vstack([[0, 0], self._by_chance]).cumsum(axis=0).T  # "none" to "all"

    def area(self) -> float:
        """Under the ROC curve: the chance that a row of the second class outranks another, a tie as half."""
        firsts, seconds = self._by_chance.T
        return float((firsts * (self._right[1:] - seconds / 2)).sum() / self._right[-1] / self._wrong[-1])

    def curves(self) -> dict[str, Any]:
        """Each at no more than about `CURVE_POINTS` thresholds, spread evenly along the ROC curve."""
        if not (self._wrong[-1] and self._right[-1]):
            return {"roc_curve": None, "precision_recall_curve": None}
        wrong, right = self._wrong[1:], self._right[1:]
        false_rate, true_rate = wrong / wrong[-1], right / right[-1]
        kept = np.unique((false_rate + true_rate).searchsorted(np.linspace(0, 2, CURVE_POINTS)))
        kept = np.arange(len(wrong)) if len(wrong) <= CURVE_POINTS else kept
        thresholds = self._chances[kept].tolist()
        return {
            "roc_curve": {
                "false_positive_rate": [0.0, *false_rate[kept].tolist()],
                "true_positive_rate": [0.0, *true_rate[kept].tolist()],
                "thresholds": [None, *thresholds],
            },
            "precision_recall_curve": {
                "precision": (right / (right + wrong))[kept].tolist(),
                "recall": true_rate[kept].tolist(),
                "thresholds": thresholds,
            },
        }

    def best(self, goal: ThresholdGoal, classes: tuple[Label, ...]) -> float:
        """Halfway between two chances. Among equals, the nearest to one half."""
        merit = self._merit(goal, classes)
        upper, lower = np.append(1.0, self._chances), np.append(self._chances, 0.0)
        thresholds = np.maximum((upper + lower) / 2, np.minimum(np.nextafter(lower, 1), upper))
        if self._chances[0] == 1:  # no threshold turns down a certainty
            merit, thresholds = merit[1:], thresholds[1:]
        good = thresholds[merit >= merit.max() - _TIE * np.abs(merit).max()]
        return float(good[np.abs(good - 0.5).argmin()])

    def _merit(self, goal: ThresholdGoal, classes: tuple[Label, ...]) -> Floats:
        support = np.array([self._wrong[-1], self._right[-1]])[:, None]
        called_second = np.array([self._wrong, self._right])
        confusion = np.stack([support - called_second, called_second], axis=1)
        if goal.costs is not None:
            return np.asarray(-(confusion * np.array(goal.costs)[:, :, None]).sum(axis=(0, 1)))
        right = confusion[[0, 1], [0, 1]]
        wholes: Any = {"accuracy": 1.0, "balanced_accuracy": support}.get(
            str(goal.metric), support + confusion.sum(0)
        )
        rates = right / np.where(wholes > 0, wholes, 1)
        return np.asarray(
            rates[int(goal.positive != classes[0])] if goal.metric == "f1" else rates.sum(axis=0)
        )


def _refusal(message: str) -> InputError:
    return InputError("invalid_threshold", message)
