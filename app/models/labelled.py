"""The rows of a table that have a target, as training, evaluation and inspection all need them."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.models.columns import infer_task, is_whole
from app.tables import ColumnFormat, Table
from app.tables.raw import RawColumn
from engine.data.columns import Task
from engine.data.examples import Examples
from engine.errors import InputError, Notice, quoted
from engine.explain.spelling import counted


@dataclass(frozen=True)
class Labelled:
    frame: pl.DataFrame
    task: Task
    target: pl.Series  # class labels as the file wrote them, or Float64 amounts
    weights: NDArray[np.float64] | None
    notices: list[Notice]

    def columns(self, names: list[str]) -> pl.DataFrame:
        return pl.DataFrame([self.frame.get_column(name) for name in names])

    def examples(self, features: list[str]) -> Examples:
        return Examples.from_frame(self.columns(features), self.target.to_numpy(), self.task, self.weights)


def labelled_rows(table: Table, target: str, task: Task | None, weight: str | None) -> Labelled:
    """Leaves out the rows with no target, and those of weight zero, which are the same as no row."""
    keep = table.frame.get_column(target).alias("").is_not_null()
    if not keep.any():
        raise InputError("empty_target", f"No row has a value for the target {quoted(target)}.")
    notices = []
    if n_unlabelled := len(keep) - int(keep.sum()):
        message = f"Left out {counted(n_unlabelled, 'row')} with no value for {quoted(target)}."
        notices.append(Notice("rows_without_target", message))
    if weight is not None:
        keep = _with_weight(table.frame.get_column(weight), keep)

    frame = table.frame if keep.all() else table.frame.filter(keep)
    values = frame.get_column(target).alias("")
    column = next(column for column in table.format.columns if column.name == target)
    if column.type == "datetime" and task != "classification":
        raise InputError(
            "invalid_target",
            f"The target {quoted(target)} holds dates. Predict a number, such as a count of days, or set "
            '"task": "classification" to make each date a class.',
        )
    task = task or infer_task(values)
    weights = None if weight is None else frame.get_column(weight).to_numpy().astype(np.float64)
    return Labelled(frame, task, _as_target(values, column, task).alias(target), weights, notices)


def _with_weight(column: pl.Series, labelled: pl.Series) -> pl.Series:
    name, weights = quoted(column.name), column.alias("")
    if not weights.dtype.is_numeric():
        raise InputError("invalid_weight", f"The weight column {name} must hold numbers.")
    invalid = labelled & (weights < 0).fill_null(True)
    if invalid.any():
        row = invalid.arg_true()[0]
        found = "is empty" if weights[row] is None else f"holds {weights[row]}"
        raise InputError("invalid_weight", f"Row {row + 1} of {name} {found}; a weight must be 0 or more.")
    keep = labelled & (weights > 0).fill_null(False)
    if not keep.any():
        raise InputError("invalid_weight", f"Every weight in {name} is 0, which leaves no rows.")
    return keep


def _as_target(values: pl.Series, column: ColumnFormat, task: Task) -> pl.Series:
    if column.type == "datetime":
        return RawColumn(values).text()
    if task == "regression":
        if column.type == "category":
            raise InputError(
                "invalid_target",
                f"Regression needs numbers, but the target {quoted(column.name)} holds text such as "
                f"{quoted(values[0])}. If it is numbers, upload it with type={column.name}:number.",
            )
        return values.cast(pl.Float64)
    if column.labels:
        return pl.Series(column.labels).gather(values.cast(pl.UInt32))
    return values.cast(pl.Int64) if column.type == "number" and is_whole(values) else values
