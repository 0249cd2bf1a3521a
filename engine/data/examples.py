"""Labelled rows, encoded and checked: what training takes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from engine.arrays import Floats, Ints, plain
from engine.data.columns import Feature, Label, Task
from engine.data.encode import describe, recode
from engine.errors import InputError

# Sums of squares neither overflow nor vanish within these.
MAX_TARGET = 1e100
MIN_WEIGHT, MAX_WEIGHT = 1e-100, 1e50


@dataclass(frozen=True)
class Examples:
    features: tuple[Feature, ...]
    values: Floats  # (rows, features)
    target: Floats  # the value, or the class's position in `classes`
    classes: tuple[Label, ...] | None  # sorted; None for regression
    weights: Floats | None

    @classmethod
    def from_frame(cls, table: Any, target: Any, task: Task, weights: Any = None) -> Self:
        """From a frame or an array of features, and an array-like each of targets and row weights.

        Rows of zero weight are dropped here, so that nothing later can tell them from no row at all.
        """
        features, values = describe(table)
        if 0 in values.shape:
            lack = f"0 {'feature' if len(values) else 'row'}(s) (shape={values.shape})"
            raise InputError("empty_table", f"The table has {lack} while a minimum of 1 is required.")
        target = one_a_row(target, len(values), "target")
        if weights is None:
            return cls(features, values, *_encode_target(target, task), None)
        weights = check_weights(weights, len(values))
        if weights.all():
            return cls(features, values, *_encode_target(target, task), weights)
        kept = weights > 0
        examples = cls(features, values[kept], *_encode_target(target[kept], task), weights[kept])
        return examples.under(examples.features_in_use())

    def __len__(self) -> int:
        return len(self.target)

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    def take(self, rows: Ints) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        by_column = self.values.flags.f_contiguous
        values = self.values.T.take(rows, axis=1).T if by_column else self.values.take(rows, axis=0)
        return replace(self, values=values, target=self.target[rows], weights=weights)

    def features_in_use(self) -> tuple[Feature, ...]:
        """The features, less the levels that no row here holds."""
        features = list(self.features)
        for position, feature in enumerate(features):
            if feature.levels:
                codes = np.fmin(self.values[:, position], len(feature.levels)).astype(np.intp)
                used = np.flatnonzero(np.bincount(codes)[: len(feature.levels)])
                features[position] = replace(feature, levels=tuple(feature.levels[code] for code in used))
        return tuple(features)

    def under(self, features: tuple[Feature, ...]) -> Self:
        """The same rows, with categories numbered by the levels of `features`."""
        if features == self.features:
            return self
        values = self.values.copy(order="K")
        for position, (old, new) in enumerate(zip(self.features, features, strict=True)):
            if old != new:
                values[:, position] = recode(values[:, position], old.levels, new)
        return replace(self, features=features, values=values)


def one_a_row(given: Any, n_rows: int, what: str) -> np.ndarray[Any, Any]:
    array = np.asarray(given)
    if array.shape not in ((n_rows,), (n_rows, 1)):
        message = f"The {what} must hold one value for each of {n_rows} rows, but has shape {array.shape}."
        raise InputError(f"invalid_{what}", message)
    return array.reshape(n_rows)


def check_weights(given: Any, n_rows: int) -> Floats:
    weights = check_numbers(one_a_row(given, n_rows, "weight"), "weight", 0, MAX_WEIGHT)
    if not weights.any():
        raise InputError("invalid_weight", "Every weight is zero. At least one row must carry weight.")
    if (tiny := np.flatnonzero((weights > 0) & (weights < MIN_WEIGHT))).size:
        message = (
            f"The weight of row {tiny[0] + 1} is below {MIN_WEIGHT:g}. Make it 0, or scale the weights up."
        )
        raise InputError("invalid_weight", message)
    return weights


def check_numbers(given: np.ndarray[Any, Any], what: str, least: float, most: float) -> Floats:
    if given.dtype.kind in "mMc":
        raise InputError(f"invalid_{what}", f"The {what} must be real numbers, not {given.dtype}.")
    try:
        numbers = np.ascontiguousarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"invalid_{what}", f"The {what} must be numbers: {error}.") from None
    usable = (numbers >= least) & (numbers <= most)
    if not usable.all():
        row = int(np.argmin(usable))
        message = f"The {what} of row {row + 1} is {numbers[row]}. It must be from {least:g} to {most:g}."
        raise InputError(f"invalid_{what}", message)
    return numbers


def _encode_target(target: np.ndarray[Any, Any], task: Task) -> tuple[Floats, tuple[Label, ...] | None]:
    if task == "regression":
        return check_numbers(target, "target", -MAX_TARGET, MAX_TARGET), None
    numeric = target.dtype.kind in "biuf"
    cells = [] if numeric else target.tolist()
    # NumPy sorts text slowly, so only the distinct labels are sorted.
    labels = _distinct(target).tolist() if numeric else [plain(label) for label in set(cells)]
    if not all(
        isinstance(label, Label) and label == label and label not in (np.inf, -np.inf) for label in labels
    ):
        raise InputError("invalid_target", "Each class label must be text, a finite number or a boolean.")
    if numeric:
        return np.searchsorted(np.array(labels, target.dtype), target).astype(np.float64), tuple(labels)
    if len({isinstance(label, str) for label in labels}) > 1:
        raise InputError("invalid_target", "The class labels mix text and numbers. Make them all one kind.")
    position_of = {label: position for position, label in enumerate(sorted(labels))}
    return np.fromiter(map(position_of.__getitem__, cells), np.float64, len(cells)), tuple(position_of)


def _distinct(numbers: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """In order. `np.unique` hashes, which takes several times as long as this sort."""
    ordered = np.sort(numbers)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
