"""Parquet and Arrow, whose columns come typed."""

import polars as pl

from app.tables.dates import DATETIME
from app.tables.names import tidy, unique_names
from app.tables.needs import Needs
from app.tables.raw import RawColumn, RawTable, nulls
from app.tables.table import FileFormat, TableFormat
from app.tables.wording import quoted
from engine.errors import InputError

_ARROW_STREAM = b"\xff\xff\xff\xff"


def columnar_format(data: bytes) -> FileFormat | None:
    if data.startswith((b"PAR1\x15", b"PAR1\x00")) or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return "parquet"
    return "arrow" if data.startswith((b"ARROW1\0", _ARROW_STREAM)) else None


def read_columnar(data: bytes, file_format: FileFormat, needs: Needs | None) -> RawTable:
    try:
        if file_format == "parquet":
            frame = pl.read_parquet(data)
        else:
            frame = pl.read_ipc_stream(data) if data.startswith(_ARROW_STREAM) else pl.read_ipc(data)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
        message = (
            f"The {file_format.title()} file is damaged or cut short ({quoted(error)}). Export it again."
        )
        raise InputError("unreadable_file", message) from error
    names, notices = unique_names([tidy(name) for name in frame.columns])
    columns = []
    for name, values in zip(names, frame.get_columns(), strict=True):
        is_needed = needs is None or needs.may_read(name)
        columns.append(RawColumn(_plain(name, values.alias("")) if is_needed else nulls(frame.height)))
    return RawTable(TableFormat(format=file_format), names, columns, frame.height, notices=notices)


def _plain(name: str, values: pl.Series) -> pl.Series:
    """The column in one of the few dtypes that a table holds."""
    dtype = values.dtype
    if dtype.is_integer():
        whole = values.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == values.null_count() else values.cast(pl.Float64)
    if dtype.is_decimal():
        return values.cast(pl.String).cast(pl.Float64)  # by way of text, for the nearest double
    if dtype.is_float() or dtype == pl.Null:
        return values.cast(pl.Float64).fill_nan(None)
    if dtype in (pl.Date, pl.Datetime):
        if isinstance(dtype, pl.Datetime) and dtype.time_zone:
            values = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        if values.dt.year().is_between(1, 9999).sum() != values.count():
            raise InputError("bad_value", f"Column {quoted(name)} has dates outside the years 1 to 9999.")
        return values.cast(DATETIME)
    if dtype == pl.Duration:
        return values.dt.total_seconds(fractional=True)
    if dtype == pl.Boolean:
        return values
    try:
        if not dtype.is_nested():
            return values.cast(pl.String)
    except pl.exceptions.PolarsError:
        pass  # bytes that are not text
    raise InputError(
        "unsupported_column",
        f"Column {quoted(name)} holds {dtype.base_type()} values. Flatten it or leave it out of the file.",
    )
