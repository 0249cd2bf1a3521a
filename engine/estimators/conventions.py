"""The errors and warnings that code written for scikit-learn counts on."""

import sys
import warnings
from functools import cache
from typing import Any

import numpy as np

from engine.data.columns import Task
from engine.data.examples import Examples
from engine.errors import InputError

_FEW_CLASSES = 10


class NotFittedError(ValueError, AttributeError):
    """Both, as scikit-learn's is, so that `hasattr` is false for what only fitting gives."""


class DataConversionWarning(UserWarning):
    """The target came as a table of one column."""


class UnseenLevelWarning(UserWarning):
    """A category held a level that training did not, and it was taken as missing."""


def as_expected(ours: type) -> Any:
    """Where the program has loaded scikit-learn, a class that is also its class of that name."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), ours.__name__, None)
    return ours if theirs is None else _both(ours, theirs)


@cache
def _both(ours: type, theirs: type) -> type:
    # Pickle cannot find this class by name, so an instance travels as one of ours.
    return type(ours.__name__, (ours, theirs), {"__reduce__": lambda error: (ours, error.args)})


def read_examples(X: Any, y: Any, task: Task, sample_weight: Any) -> Examples:
    if y is None:
        raise InputError("invalid_target", "Training requires y to be passed, but the target y is None.")
    y = np.asarray(y)
    examples = Examples.from_frame(X, y, task, sample_weight)
    if y.ndim == 2:
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warnings.warn(message, as_expected(DataConversionWarning), stacklevel=3)
    classes = examples.classes or ()
    if len(classes) > _FEW_CLASSES and any(isinstance(label, float) and label % 1 for label in classes):
        message = f"The target looks continuous, with {len(classes):,} values and fractions among them."
        raise InputError("invalid_target", f"{message} Use a regressor, or give the labels as text.")
    return examples
