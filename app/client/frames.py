"""pandas and Polars frames, to the service and back. pandas goes column by column, which needs no pyarrow."""

import io
from collections import Counter
from datetime import datetime, time
from typing import Any

import numpy as np
import polars as pl

from app.client.cells import json_cell, typed_cell
from app.client.errors import InvalidInputError
from engine.data.cells import fold


def as_parquet(frame: Any) -> io.BytesIO:
    """The columns with their types. A pandas index labels the rows, and is no column."""
    names = [str(name) for name in frame.columns]
    if not names:
        raise InvalidInputError("empty_table", "The frame has no columns.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InvalidInputError("repeated_column", f"Two columns are named {repeated[0]!r}. Rename one.")
    if isinstance(frame, pl.DataFrame):
        columns = [_from_cells(each.to_list()) if each.dtype == pl.Object else each for each in frame]
    else:
        columns = [_from_pandas(series) for _, series in frame.items()]
    parquet = io.BytesIO()
    table = pl.DataFrame(dict(zip(names, columns, strict=True)))
    table.write_parquet(parquet, compression="lz4", statistics=False)
    parquet.seek(0)
    return parquet


def categoricals(frame: Any) -> list[str]:
    """The columns declared as categories, which must stay so though their levels look like numbers."""
    if isinstance(frame, pl.DataFrame):
        return [name for name, dtype in frame.schema.items() if dtype in (pl.Categorical, pl.Enum)]
    return [str(name) for name, dtype in frame.dtypes.items() if dtype.name == "category"]


def as_spelled(frame: Any, name: str) -> str:
    """The frame's own name for a column that the service would find in another letter case."""
    alike = [str(each) for each in frame.columns if fold(str(each)) == fold(name)]
    return alike[0] if len(alike) == 1 else name


def holds_text(frame: Any, name: str) -> bool:
    names = [str(each) for each in frame.columns]
    if name not in names:
        return False
    position = names.index(name)
    column = frame[name] if isinstance(frame, pl.DataFrame) else _from_pandas(frame.iloc[:, position])
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def like(frame: Any, parquet: bytes) -> Any:
    """The service's answers as the kind of frame that `frame` is, under its index."""
    answers = pl.read_parquet(parquet)
    if isinstance(frame, pl.DataFrame):
        return answers
    import pandas

    return pandas.DataFrame({each.name: each.to_numpy(writable=True) for each in answers}, index=frame.index)


def _from_pandas(series: Any) -> pl.Series:
    dtype = series.dtype
    if dtype.kind == "f":
        return pl.Series(series.to_numpy(np.float64, na_value=np.nan), nan_to_null=True)
    if dtype.kind in "biu" and isinstance(dtype, np.dtype):
        return pl.Series(series.to_numpy())
    if dtype.kind in "biu" and hasattr(dtype, "numpy_dtype"):  # a nullable type
        values = pl.Series(series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)))
        return values.scatter(np.flatnonzero(series.isna()), None)
    if dtype.kind in "mM" and not hasattr(dtype, "pyarrow_dtype"):
        return pl.Series(series.to_numpy(f"{dtype.kind}8[us]"))  # in UTC, if it has a time zone
    try:
        # A categorical's own levels are spelled alike in every batch, where a gap would turn 5 into 5.0.
        is_coded = dtype.name == "category"
        codes, distinct = (series.cat.codes.to_numpy(), dtype.categories) if is_coded else series.factorize()
    except (TypeError, NotImplementedError):  # some cell is a list or the like
        return _from_cells(series.tolist())
    return _from_cells([*distinct.tolist(), None]).gather(codes)  # missing has the code -1


def _from_cells(cells: list[Any]) -> pl.Series:
    """Python objects: of one type if they all are, and otherwise text for the service to read."""
    typed = [typed_cell(cell) for cell in cells]
    kinds = {type(cell) for cell in typed if cell is not None}
    if any(issubclass(kind, list | dict) for kind in kinds):
        # The service refuses a nested column by name where it is needed, and passes over it elsewhere.
        return pl.Series([None] * len(typed), dtype=pl.List(pl.String))
    if kinds == {str}:
        # Typed, since a model may know a time of day as its seconds. Polars' type has no place for a zone.
        times = [cell if isinstance(cell, time) and not cell.tzinfo else None for cell in cells]
        if times.count(None) == typed.count(None):
            return pl.Series(times, dtype=pl.Time)
    if kinds in ({bool}, {str}):
        return pl.Series(typed)
    if kinds == {int} and all(abs(cell or 0) < 2**63 for cell in typed):
        return pl.Series(typed, dtype=pl.Int64)
    if kinds <= {int, float}:
        return pl.Series([cell if cell is None else float(cell) for cell in typed], dtype=pl.Float64)
    if all(issubclass(kind, datetime) for kind in kinds):
        return pl.Series(typed, dtype=pl.Datetime("us"))
    return pl.Series([cell if cell is None else str(json_cell(cell)) for cell in typed], dtype=pl.String)
