"""Columns out of Polars frames, pandas frames and plain arrays, without importing either library."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.data.columns import ColumnType
from engine.errors import InputError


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
        raise InputError(
            "invalid_table", f"A table has rows and columns, but this has shape {matrix.shape}. Reshape it."
        )
    return matrix


def read_columns(table: Any, positions: Sequence[int]) -> list[Column]:
    if hasattr(table, "to_series"):
        return _from_polars(table, positions)
    if hasattr(table, "iloc"):
        series = [column for _, column in table.items()]
        return [_from_pandas(series[position]) for position in positions]
    return [_from_array(table[:, position]) for position in positions]


def level_text(cell: object) -> str:
    """The level that a cell stands for: 9, 9.0 and '9' are one."""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return str(cell)


def _from_polars(frame: Any, positions: Sequence[int]) -> list[Column]:
    import polars as pl

    series, dtypes = frame.get_columns(), frame.dtypes
    texts = [
        position
        for position in positions
        if isinstance(dtypes[position], pl.String | pl.Categorical | pl.Enum)
    ]
    # One query numbers the levels of all the text columns, since planning it takes longer than running it.
    queries = [
        pl.nth(position).cast(pl.String).cast(pl.Categorical(pl.Categories.random())) for position in texts
    ]
    coded = dict(zip(texts, frame.select(queries).get_columns(), strict=True)) if texts else {}

    def column(position: int) -> Column:
        dtype, cells = dtypes[position], coded.get(position, series[position])
        if position in coded:
            return Column(
                "category", cells.to_physical().to_numpy(), cells.dtype.categories.to_series().to_list()
            )
        if dtype.is_integer() or dtype.is_float():
            return Column("number", cells.to_numpy())
        if dtype == pl.Boolean:
            return Column("boolean", cells.cast(pl.Float64).to_numpy())
        return (
            _from_array(cells.to_numpy()) if dtype in (pl.Date, pl.Datetime) else _from_cells(cells.to_list())
        )

    return [column(position) for position in positions]


def _from_pandas(series: Any) -> Column:
    kind = series.dtype.kind
    if kind in "biuf":
        return Column("boolean" if kind == "b" else "number", series.to_numpy(np.float64, na_value=np.nan))
    if kind == "M":
        return _from_array(series.to_numpy("datetime64[us]"))
    codes, distinct = series.array.factorize()
    column = _from_cells(list(np.asarray(distinct, object)), as_text=series.dtype.name == "category")
    return column._replace(values=np.append(column.values, np.nan)[codes])  # missing has the code -1


def _from_array(cells: np.ndarray[Any, Any]) -> Column:
    if cells.dtype.kind in "biuf":
        return Column("boolean" if cells.dtype.kind == "b" else "number", cells.astype(np.float64))
    if cells.dtype.kind == "M":
        microseconds = cells.astype("datetime64[us]").view(np.int64)
        return Column("datetime", np.where(np.isnat(cells), np.nan, microseconds))
    if cells.dtype.kind == "c":
        raise InputError("invalid_table", "Complex data not supported.")
    return _from_cells(cells.tolist())


def _from_cells(cells: list[Any], as_text: bool = False) -> Column:
    """Python objects: numbers, booleans or dates if all of them are, and otherwise levels."""
    present = [cell for cell in dict.fromkeys(cells) if cell is not None and cell == cell]
    if not as_text:
        if present and all(isinstance(cell, bool | np.bool_) for cell in present):
            return Column("boolean", np.array(cells, np.float64))
        if all(hasattr(cell, "__float__") and not isinstance(cell, str) for cell in present):
            return Column("number", np.array(cells, np.float64))
        if all(hasattr(cell, "year") for cell in present):
            return _from_array(np.array([cell if cell == cell else None for cell in cells], "datetime64[us]"))
    code_of_level: dict[str, int] = {}
    code_of_cell = {cell: code_of_level.setdefault(level_text(cell), len(code_of_level)) for cell in present}
    return Column("category", np.array(list(map(code_of_cell.get, cells)), np.float64), list(code_of_level))
