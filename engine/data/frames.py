"""Columns out of Polars frames, pandas frames and plain arrays, without importing either library."""

from collections.abc import Container, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, cast

import numpy as np

from engine.arrays import Floats
from engine.data.cells import level_text
from engine.data.columns import ColumnType
from engine.errors import InputError

# Up to here, a dict has numbered a column's levels before Polars has planned its query.
_FEW_ROWS = 500
_ORDERED: list[tuple[str, Any]] = [
    ("boolean", bool | np.bool_),
    ("number", Real | Decimal | timedelta | time),
    ("datetime", date | np.datetime64),
]


class Column(NamedTuple):
    """Cells encoded as `Feature` describes, but with categories numbered by this column's own `levels`."""

    type: ColumnType
    values: Floats
    levels: Sequence[str] = ()


def column_names(table: Any) -> list[str] | None:
    """A frame's column names; None for an array, whose columns go by position."""
    if not hasattr(table, "columns"):
        return None
    names = [str(name) for name in table.columns]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError("repeated_column", f"Two columns are named {repeated!r}. Rename one.")
    return names


def as_matrix(table: Any) -> np.ndarray[Any, Any]:
    """Anything array-like, as rows by columns."""
    if hasattr(table, "toarray"):
        raise InputError("invalid_table", "A sparse matrix is not supported. Pass X.toarray().")
    matrix = np.asarray(table)
    if matrix.dtype.kind in "US" and not isinstance(table, np.ndarray):
        matrix = np.asarray(table, dtype=object)  # or the numbers beside a word would become words too
    if matrix.ndim != 2:
        message = f"A table has rows and columns, but this has shape {matrix.shape}. Reshape your data."
        raise InputError("invalid_table", message)
    return matrix


def read_columns(table: Any, positions: Sequence[int], as_text: Container[int] = ()) -> list[Column]:
    """At the positions in `as_text`, Python objects are levels even if they have an order, as times do."""
    if hasattr(table, "to_series"):
        return _from_polars(table, positions, as_text)
    if hasattr(table, "iloc"):
        series = [column for _, column in table.items()]
        return [_from_pandas(series[position], position in as_text) for position in positions]
    return [_from_array(table[:, position], position in as_text) for position in positions]


def _from_polars(frame: Any, positions: Sequence[int], as_text: Container[int]) -> list[Column]:
    import polars as pl

    series, dtypes = frame.get_columns(), frame.dtypes
    texts = [position for position in positions if dtypes[position] in (pl.String, pl.Categorical, pl.Enum)]
    coded = {}
    if len(frame) > _FEW_ROWS and texts:
        # One query for all of them, since planning it takes longer than running it.
        queries = [
            pl.nth(each).cast(pl.String).cast(pl.Categorical(pl.Categories.random())).alias(str(each))
            for each in texts
        ]
        coded = dict(zip(texts, frame.select(queries).get_columns(), strict=True))

    def column(position: int) -> Column:
        dtype, cells = dtypes[position], coded.get(position, series[position])
        if position in coded:
            levels = cells.dtype.categories.to_series().to_list()
            return Column("category", cells.to_physical().to_numpy(), levels)
        if dtype in (pl.Float64, pl.Int64):
            return Column("number", cells.to_numpy())
        if dtype.is_numeric() or dtype == pl.Boolean:
            numbers = cells.alias("").cast(pl.Float64)  # nameless, as Polars takes some names for patterns
            return Column("boolean" if dtype == pl.Boolean else "number", numbers.to_numpy())
        if dtype in (pl.Date, pl.Datetime):
            return _from_array(cells.to_numpy())
        return _from_cells(cells.to_list(), position in as_text)

    return [column(position) for position in positions]


def _from_pandas(series: Any, as_text: bool) -> Column:
    kind = series.dtype.kind
    if kind in "biuf":
        return Column("boolean" if kind == "b" else "number", series.to_numpy(np.float64, na_value=np.nan))
    if kind == "M":
        return _from_array(series.to_numpy("datetime64[us]"))
    if kind == "m":
        return _from_array(series.to_numpy())
    codes, distinct = series.array.factorize()
    column = _from_cells(list(np.asarray(distinct, object)), as_text or series.dtype.name == "category")
    return column._replace(values=np.append(column.values, np.nan)[codes])  # missing has the code -1


def _from_array(cells: np.ndarray[Any, Any], as_text: bool = False) -> Column:
    if cells.dtype.kind in "biuf":
        return Column("boolean" if cells.dtype.kind == "b" else "number", cells.astype(np.float64))
    if cells.dtype.kind == "M":
        microseconds = cells.astype("datetime64[us]").view(np.int64)
        return Column("datetime", np.where(np.isnat(cells), np.nan, microseconds))
    if cells.dtype.kind == "m":
        return Column("number", cells / np.timedelta64(1, "s"))
    if cells.dtype.kind == "c":
        raise InputError("invalid_table", "Complex data not supported.")
    return _from_cells(cells.tolist(), as_text)


def _from_cells(cells: list[Any], as_text: bool) -> Column:
    """Python objects: ordered values if all of them are of one such kind, and otherwise levels."""
    try:
        distinct = list(dict.fromkeys(cells))
    except TypeError:
        raise InputError(
            "invalid_table", "A cell holds a list or a mapping. Give each value a column."
        ) from None
    # NaN and NaT are not equal to themselves, and pandas' NA will not say.
    present = [
        cell for cell in distinct if cell is not None and ((same := cell == cell) is True or same is np.True_)
    ]
    kind, levels = "category", []
    if not as_text and present:
        kind = next(
            (name for name, types in _ORDERED if all(isinstance(cell, types) for cell in present)), kind
        )
    if kind == "category":
        code_of_level: dict[str, int] = {}
        values: Any = [code_of_level.setdefault(level_text(cell), len(code_of_level)) for cell in present]
        levels = list(code_of_level)
    else:
        values = [_as_number(cell) for cell in present]
    value_of = dict(zip(present, values, strict=True))
    return Column(cast(ColumnType, kind), np.array(list(map(value_of.get, cells)), np.float64), levels)


def _as_number(cell: Any) -> float:
    """A moment in microseconds since 1970; a duration, or a time of day, in seconds."""
    if isinstance(cell, datetime) and cell.tzinfo:
        cell = cell.astimezone(UTC).replace(tzinfo=None)
    if isinstance(cell, date | np.datetime64):
        return float(np.array(cell, "datetime64[us]").astype(np.int64))
    if isinstance(cell, time):
        cell = datetime.combine(date.min, cell, None) - datetime.min
    return cell.total_seconds() if isinstance(cell, timedelta) else float(cell)
