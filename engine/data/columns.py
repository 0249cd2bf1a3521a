"""What a model remembers of each input column."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from engine.data.cells import Spellings

ColumnType = Literal["number", "category", "boolean", "datetime"]
Task = Literal["classification", "regression"]
Label = str | int | float | bool

MICROSECONDS_A_DAY = 86_400_000_000


@dataclass(frozen=True)
class Feature:
    """One input. Every cell becomes a float64, NaN where it is missing.

    A category is its position in `levels`, a boolean 0 or 1, a datetime its microseconds since 1970.
    """

    name: str
    type: ColumnType = "number"
    levels: tuple[str, ...] = ()

    @cached_property
    def codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.levels)


def iso_datetime(microseconds: float) -> str:
    """An encoded datetime in ISO form; the date alone at midnight."""
    whole = int(microseconds)
    moment = np.datetime64(whole, "us")  # unlike Python's, it has years beyond 9999
    if whole % MICROSECONDS_A_DAY == 0:
        return str(moment.astype("datetime64[D]"))
    return str(moment).removesuffix(".000000")
