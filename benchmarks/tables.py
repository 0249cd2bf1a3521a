"""The tables that benchmarks train on: made-up ones, and the real ones in NAMU_TEST_DATA."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.datasets import make_classification, make_friedman1

from app.tables import ReadOptions, Upload, read_table
from benchmarks.timing import wanted

# name: file, target, whether it is a regression, columns that identify rows or give the target away
REAL = {
    "adult": ("adult-train.csv", "column_15", False, []),
    "california_housing": ("california_housing.csv", "median_house_value", True, []),
    "letter": ("letter.csv", "letter", False, []),
    "magic04": ("magic04.data", "column_11", False, []),
    "telco_churn": ("telco_churn.csv", "Churn", False, ["customerID"]),
    "taxis": ("taxis.csv", "fare", True, ["total"]),
    "wine": ("wine.csv", "class", False, []),
    "german_credit": ("german_credit.csv", "default", False, []),
    "titanic": ("titanic.csv", "Survived", False, ["PassengerId", "Name"]),
    "penguins": ("penguins.csv", "species", False, []),
}


class Table(NamedTuple):
    name: str
    frame: pl.DataFrame
    target: Any
    regression: bool

    def categories(self) -> list[int]:
        return [position for position, kind in enumerate(self.frame.dtypes) if kind == pl.String]

    def as_numbers(self) -> Any:
        """Levels as integers, so that every library solves the same problem."""
        coded = self.frame.with_columns(pl.col(pl.String).rank("dense"))
        return coded.select(pl.all().to_physical().cast(pl.Float64)).to_numpy(order="c")


def data_file(name: str) -> Path:
    return Path(os.environ["NAMU_TEST_DATA"]) / REAL[name][0]


def made_up(n_rows: int, regression: bool) -> Table:
    if regression:
        values, target = make_friedman1(n_rows, 20, noise=1, random_state=0)
    else:
        values, target = make_classification(n_rows, 20, n_informative=10, random_state=0)
    name = f"{n_rows:,} x 20, {'regression' if regression else 'two classes'}"
    return Table(name, pl.DataFrame(values), target, regression)


def made_up_tables() -> Iterator[Table]:
    return (table for regression in (False, True) if wanted((table := made_up(100_000, regression)).name))


def real_tables() -> Iterator[Table]:
    for name, (_, target_name, regression, unused) in REAL.items():
        if "NAMU_TEST_DATA" in os.environ and wanted(name):
            frame = read_table(Upload(data_file(name).read_bytes(), None, None), ReadOptions()).frame
            target = frame[target_name].to_numpy()
            target = target.astype(float) if regression else np.unique(target, return_inverse=True)[1]
            yield Table(name, frame.drop(target_name, *unused), target, regression)
