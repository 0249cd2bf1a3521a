"""A table as strict JSON: a summary of each column, and its rows."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from app.tables.table import ColumnFormat, Table
from engine.data.columns import ColumnType

_TOP_LEVELS = 10
_BINS = 20
_EPOCH = datetime(1970, 1, 1)


class LevelCount(BaseModel):
    value: str | bool
    count: int


class Histogram(BaseModel):
    """Bin `i` counts the values from `edges[i]` up to `edges[i + 1]`; only the last includes its end."""

    edges: list[float] | list[str]
    counts: list[int]


class ColumnProfile(BaseModel):
    """A summary of one column. Dates are in ISO form."""

    name: str
    type: ColumnType
    n_missing: int
    n_distinct: int = Field(description="Not counting the missing value.")
    min: int | float | str | None = None
    max: int | float | str | None = None
    mean: float | str | None = None
    top_levels: list[LevelCount] | None = Field(default=None, description="The commonest first.")
    histogram: Histogram | None = None


def profile_columns(table: Table) -> list[ColumnProfile]:
    # Polars takes some names for patterns, so the work is done on nameless columns.
    columns = (series.alias("") for series in table.frame.get_columns())
    return [_profile(values, column) for values, column in zip(columns, table.format.columns, strict=True)]


def json_rows(frame: pl.DataFrame) -> list[dict[str, Any]]:
    """The values as read, with dates in ISO form and missing values as None."""
    names = frame.columns
    return [
        {
            name: value.isoformat() if isinstance(value, datetime) else value
            for name, value in zip(names, row, strict=True)
        }
        for row in frame.iter_rows()
    ]


def _profile(values: pl.Series, column: ColumnFormat) -> ColumnProfile:
    present = values.drop_nulls()
    if column.type in ("category", "boolean"):
        summary = _summarise_levels(present)
    elif present.is_empty():
        summary = {"n_distinct": 0}
    else:
        summary = _summarise_range(present)
    return ColumnProfile(name=column.name, type=column.type, n_missing=values.null_count(), **summary)


def _summarise_levels(present: pl.Series) -> dict[str, Any]:
    counts = present.alias("value").value_counts(name="count")
    top = counts.top_k(_TOP_LEVELS, by=["count", "value"], reverse=[False, True])
    return {
        "n_distinct": counts.height,
        "top_levels": top.sort("count", "value", descending=[True, False]).to_dicts(),
    }


def _summarise_range(present: pl.Series) -> dict[str, Any]:
    # One sort, which NumPy vectorises and runs without the GIL, gives the range, the count and the bins.
    ordered = np.sort(present.to_physical().to_numpy())
    n_distinct = int(np.count_nonzero(ordered[1:] != ordered[:-1])) + 1
    low, high = ordered[0].item(), ordered[-1].item()
    shares = np.linspace(0, 1, min(_BINS, n_distinct) + 1)
    edges = np.unique(np.clip(low * (1 - shares) + high * shares, low, high))  # high - low could overflow
    edges = edges if len(edges) > 1 else edges.repeat(2)
    counts = np.diff([0, *np.searchsorted(ordered, edges[1:-1]), len(ordered)])

    def shown(value: float) -> float | str:
        value = min(max(value, low), high)
        return (_EPOCH + timedelta(microseconds=value)).isoformat() if present.dtype.is_temporal() else value

    return {
        "n_distinct": n_distinct,
        "min": shown(low),
        "max": shown(high),
        "mean": shown(_mean(ordered)),
        "histogram": {"edges": [shown(edge) for edge in edges.tolist()], "counts": counts.tolist()},
    }


def _mean(values: NDArray[Any]) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        mean = values.mean()
        return float(mean if np.isfinite(mean) else (values / len(values)).sum())
