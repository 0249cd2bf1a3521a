"""Reading an upload, whose types are decided from its own values."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeVar

import polars as pl

from app.tables.booleans import labels_of
from app.tables.conversion import Column, asked_order
from app.tables.dates import are_day_numbers
from app.tables.inference import infer_type
from app.tables.names import find_column
from app.tables.numbers import blank_out
from app.tables.options import ReadOptions
from app.tables.raw import RawTable, are_within
from app.tables.sources import read_raw
from app.tables.table import ColumnFormat, DateOrder, DecimalMark, Table, Upload
from engine.data.cells import tidy
from engine.data.columns import ColumnType
from engine.errors import InputError, Notice, listed, quoted

T = TypeVar("T")
_LARGEST_EXACT = 2**53  # of the whole numbers in a float64


def read_table(upload: Upload, options: ReadOptions) -> Table:
    """Read a table in any format, deciding each column's type from all of its values."""
    raw = read_raw(upload, options)
    if not raw.n_rows or not raw.names:
        header = (
            f", only a header: {listed(raw.names)}. If that is data, pass header=false" if raw.names else ""
        )
        raise InputError("empty_table", f"The table has no rows of data{header}.")
    raw.format.missing = [tidy(marker) for marker in options.missing]
    columns = _columns(raw)
    asked: dict[str, ColumnType] = dict.fromkeys(raw.categories, "category")
    asked |= {find_column(name, raw.names): each for name, each in options.column_types().items()}

    reader = _Reader(options, raw.notices)
    results: dict[str, tuple[pl.Series, ColumnFormat]] = {}
    in_doubt = []
    while columns:  # one at a time, so that each column's text is freed once it is read
        column = columns.pop(0)
        column_type, notices = (asked[column.name], []) if column.name in asked else infer_type(column)
        reader.notices += notices
        if column.name not in asked and column_type == "number":
            reader.note_doubts_of_number(column)
        if _needs_other_columns(column, column_type):
            in_doubt.append((column, column_type))
        else:
            results[column.name] = reader.convert(column, column_type)
    for column, column_type in in_doubt:
        results[column.name] = reader.convert(column, column_type)

    raw.format.decimal = options.decimal or _only(reader.marks) or "."
    raw.format.columns = [results[name][1] for name in raw.names]
    frame = pl.DataFrame([results[name][0].alias(name) for name in raw.names])
    return Table(frame, raw.format, reader.all_notices())


def _columns(raw: RawTable) -> list[Column]:
    """Takes the columns out of the raw table."""
    cells, raw.columns = list(raw.columns), []
    if not raw.format.header:  # separators at the end of every row
        while len(cells) > 1 and cells[-1].is_blank().all():
            del cells[-1], raw.names[-1]
    return [
        Column(name, blank_out(column, raw.format.missing), raw)
        for name, column in zip(raw.names, cells, strict=True)
    ]


def _needs_other_columns(column: Column, column_type: ColumnType) -> bool:
    """Whether the column does not show its own decimal mark or date order."""
    if column.raw.values.dtype != pl.String:
        return False
    if column_type == "number":
        return column.numerals.is_marked and column.numerals.evident_mark is None
    return column_type == "datetime" and column.dates.needs_order and column.dates.evident_order is None


def _only(values: Iterable[T]) -> T | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


@dataclass
class _Reader:
    """Converts columns, and gathers what they show of the file's habits."""

    options: ReadOptions
    notices: list[Notice]
    marks: set[DecimalMark] = field(default_factory=set)
    orders: set[DateOrder] = field(default_factory=set)
    markers: dict[str, list[str]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    numbers_from_text: list[str] = field(default_factory=list)

    def convert(self, column: Column, column_type: ColumnType) -> tuple[pl.Series, ColumnFormat]:
        spec = ColumnFormat(name=column.name, type=column_type)
        if column_type == "category":
            return column.text, spec
        if (values := column.stored_as(column_type)) is not None:
            spec.labels = (False, True) if column_type == "boolean" else None
            if values.dtype.is_float() and column.table.format.format == "csv":
                spec.decimal = "."
                self.marks.add(".")
            self._note_lost_digits(column, values)
            return values, spec

        if column_type == "number":
            values = self._numbers(column, spec)
            self._note_lost_digits(column, values)
        elif column_type == "datetime":
            values = self._dates(column, spec)
        else:
            values = column.booleans()
            spec.labels = labels_of(column.text, values)
        advice = f" To keep the column as text, pass type={column.name}:category."
        if markers := column.check_all_read(values, column_type, advice):
            self.markers[column.name] = markers
        return values, spec

    def note_doubts_of_number(self, column: Column) -> None:
        values = column.raw.values
        if values.dtype == pl.String and column.table.lines is None and values.count():
            self.numbers_from_text.append(column.name)
        if are_day_numbers(values):
            message = (
                f"Column {quoted(column.name)} is read as numbers, though all could be a spreadsheet's "
                "serial numbers for dates. If they are dates, format them as such and save the file again."
            )
            self.notices.append(Notice("maybe_dates", message))

    def _note_lost_digits(self, column: Column, values: pl.Series) -> None:
        if not values.dtype.is_numeric() or are_within(values, -_LARGEST_EXACT, _LARGEST_EXACT):
            return
        if column.text.str.contains("^-?[0-9]{16,}$").any():  # 6.02e23 claims no more digits than it keeps
            message = (
                f"Column {quoted(column.name)} has numbers of over 15 digits, and a model tells only the "
                f"first 15 apart. If they are codes, pass type={column.name}:category."
            )
            self.notices.append(Notice("long_numbers", message))

    def _numbers(self, column: Column, spec: ColumnFormat) -> pl.Series:
        numerals = column.numerals
        mark = self.options.decimal or numerals.evident_mark
        if mark is not None:
            self.marks.add(mark)
        elif (mark := _only(self.marks)) is None:
            mark = column.usual_mark()
            self.notices += column.guessed_mark(mark)
        spec.decimal = mark if numerals.is_marked else None
        spec.thousands = numerals.has_thousands(mark)
        spec.unit = _only(numerals.units)
        if spec.unit:
            self.units[column.name] = spec.unit
        return numerals.read(mark, strict=self.options.decimal is not None)

    def _dates(self, column: Column, spec: ColumnFormat) -> pl.Series:
        dates = column.dates
        order = asked_order(self.options) or dates.evident_order
        if order is not None:
            self.orders.add(order)
        elif dates.needs_order and (order := _only(self.orders) or column.usual_order()):
            message = f"The dates in column {quoted(column.name)} fit either order, and are read "
            message += f"{order.replace('_', ' ')}. If that is wrong, pass day_first=."
            self.notices.append(Notice("date_order_guessed", message))
        spec.date_order = order
        values = dates.under(order or "day_first")
        if any("%y" in spelling for spelling in dates.formats):
            message = f"Column {quoted(column.name)} has two-digit years, read as last and from 1970 to 2069."
            self.notices.append(Notice("two_digit_years", message))
        return values

    def all_notices(self) -> list[Notice]:
        notices = list(self.notices)
        if self.markers:
            markers = sorted({marker for markers in self.markers.values() for marker in markers})
            message = f"{listed(markers)} counted as missing in {listed(list(self.markers))}."
            notices.append(Notice("missing_markers", message))
        if self.numbers_from_text:
            message = (
                f"The text in {listed(self.numbers_from_text)} is read as numbers. To keep it, pass type=."
            )
            notices.append(Notice("text_as_numbers", message))
        if self.units:
            signs = listed(sorted(set(self.units.values())))
            message = f"The numbers in {listed(list(self.units))} are read as written, without {signs}."
            notices.append(Notice("units_removed", message))
        return notices
