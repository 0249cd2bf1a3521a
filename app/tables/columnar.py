"""Parquet and Arrow, whose columns come typed."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import IO

import polars as pl

from app.tables.arrow_batches import FILE_START, MESSAGE_START, ArrowBatches
from app.tables.dates import DATETIME
from app.tables.limits import check_columns, check_growth
from app.tables.names import unique_names
from app.tables.needs import Needs
from app.tables.parquet_size import measure_parquet
from app.tables.raw import NOT_NEEDED, Blocks, RawColumn, RawTable
from app.tables.table import FileFormat, TableFormat
from engine.data.cells import tidy
from engine.errors import InputError, quoted

_DAMAGED = (
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
    struct.error,
)
_ALL = 2**62


def columnar_format(file: IO[bytes]) -> FileFormat | None:
    """It leaves the file at its start."""
    start = file.read(8)
    file.seek(-min(len(start), 4), os.SEEK_END)
    end = file.read()
    file.seek(0)
    if start.startswith((b"PAR1\x15", b"PAR1\x00")) or start[:4] == end == b"PAR1":
        return "parquet"
    return "arrow" if start.startswith((FILE_START, MESSAGE_START)) else None


def read_columnar(
    file: IO[bytes], file_format: FileFormat, needs: Needs | None, block_bytes: int | None
) -> Blocks:
    with _refusing_damage(file_format):
        source = _Parquet(file) if file_format == "parquet" else _Arrow(file)
    check_columns(len(source.names))
    names, notices = unique_names([tidy(name) for name in source.names])
    read = needs.may_read(names) if needs else [True] * len(names)
    carried = [needs is not None and needs.may_carry(name) for name in names]
    positions = [position for position in range(len(names)) if read[position] or carried[position]]

    def frames() -> Iterator[pl.DataFrame]:
        with _refusing_damage(file_format):
            parts = source.frames(
                positions or [0][: len(names)], block_bytes or _ALL
            )  # one column shows the height
            yield from parts if block_bytes else [pl.concat(parts)]

    def blocks() -> Iterator[RawTable]:
        first_row = n_text = 0
        for frame in frames():
            n_text += sum(_text_bytes(cells.alias("")) for cells in frame.get_columns())
            check_growth(n_text, source.n_bytes, "a long text is repeated in many rows")
            columns, categories = [NOT_NEEDED] * len(names), []
            for position, cells in zip(positions, frame.get_columns(), strict=False):
                cells = cells.alias("")
                if _is_coded(cells):
                    cells = cells.cast(pl.String)
                    categories.append(names[position])
                if carried[position] and cells.dtype.is_nested():
                    raise _unsupported(names[position], cells.dtype)
                column = RawColumn(_plain(names[position], cells)) if read[position] else NOT_NEEDED
                if needs and cells.dtype == pl.Time:  # an estimator learns a time of day as its seconds
                    column = replace(column, stored=cells.to_physical() / 1e9)
                columns[position] = replace(column, original=cells) if carried[position] else column
            table = RawTable(
                TableFormat(format=file_format), names, columns, frame.height, None, list(notices)
            )
            yield replace(
                table, is_whole=frame.height == source.n_rows, first_row=first_row, categories=categories
            )
            first_row += frame.height

    return blocks


@contextmanager
def _refusing_damage(file_format: FileFormat) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGED as error:
        message = (
            f"The {file_format.title()} file is damaged or cut short ({quoted(error)}). Export it again."
        )
        raise InputError("unreadable_file", message) from error


class _Parquet:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.n_bytes = measure_parquet(file)
        scan = self._scan()
        self.names = scan.collect_schema().names()
        self.n_rows: int = scan.select(pl.len()).collect().item()

    def frames(self, positions: list[int], n_bytes: int) -> Iterator[pl.DataFrame]:
        step = _rows_in(n_bytes, self.n_rows, self.n_bytes)
        for offset in range(0, self.n_rows or 1, step):
            yield self._scan().select(pl.nth(positions)).slice(offset, step).collect()

    def _scan(self) -> pl.LazyFrame:
        """Polars maps a plain file, where it would read any wrapper whole. A new scan frees the pages."""
        if isinstance(self._file, io.BytesIO):
            return pl.scan_parquet(self._file.getvalue())
        self._file.flush()
        with open(self._file.fileno(), "rb", closefd=False) as plain:
            plain.seek(0)
            return pl.scan_parquet(plain)


class _Arrow:
    def __init__(self, file: IO[bytes]) -> None:
        self._batches = ArrowBatches(file)
        self.names = pl.read_ipc_stream(self._batches.schema).columns
        self.n_rows, self.n_bytes = self._batches.n_rows, self._batches.n_bytes

    def frames(self, positions: list[int], n_bytes: int) -> Iterator[pl.DataFrame]:
        step = _rows_in(2 * n_bytes, self.n_rows, self.n_bytes)
        for frame in map(partial(pl.read_ipc_stream, columns=positions), self._batches.streams(n_bytes)):
            for offset in range(0, frame.height or 1, step):  # a batch may be as long as the file
                yield frame.slice(offset, step)


def _rows_in(n_bytes: int, n_rows: int, n_bytes_in_all: int) -> int:
    return max(1, min(n_rows, n_rows * n_bytes // max(n_bytes_in_all, 1)))


def _is_coded(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.Categorical | pl.Enum)


def _text_bytes(cells: pl.Series) -> int:
    """One long text, stored once, can stand in every row."""
    if _is_coded(cells):
        levels, counts = cells.alias("level").value_counts().get_columns()
        return int((levels.cast(pl.String).str.len_bytes().cast(pl.UInt64) * counts).sum())
    is_text = cells.dtype in (pl.String, pl.Binary)
    return int(cells.cast(pl.Binary).bin.size().cast(pl.UInt64).sum()) if is_text else 0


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
    raise _unsupported(name, dtype)


def _unsupported(name: str, dtype: pl.DataType) -> InputError:
    message = (
        f"Column {quoted(name)} holds {dtype.base_type()} values. Flatten it or leave it out of the file."
    )
    return InputError("unsupported_column", message)
