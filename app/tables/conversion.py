"""Reading a column as a given type. Uploads and requests to a model share these rules."""

import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from app.tables.booleans import read_booleans
from app.tables.dates import DATETIME, Dates
from app.tables.numbers import CURRENCY, Numerals
from app.tables.options import ReadOptions
from app.tables.raw import RawColumn, RawTable, unread
from app.tables.table import DateOrder, DecimalMark
from engine.data.columns import ColumnType
from engine.errors import InputError, Notice, listed, quoted

_NOUNS: dict[ColumnType, str] = {"number": "a number", "datetime": "a date", "boolean": "true or false"}


def asked_order(options: ReadOptions) -> DateOrder | None:
    return None if options.day_first is None else "day_first" if options.day_first else "month_first"


@dataclass
class Column:
    """A raw column in its table, with each reading of it made at most once."""

    name: str
    raw: RawColumn
    table: RawTable

    @cached_property
    def text(self) -> pl.Series:
        return self.raw.text()

    @cached_property
    def numerals(self) -> Numerals:
        return Numerals(self.text, self.raw.stored)

    @cached_property
    def dates(self) -> Dates:
        return Dates(self.text)

    def stored_as(self, column_type: ColumnType) -> pl.Series | None:
        """The values, if the file itself gives them this type."""
        values = self.raw.values
        dtype = values.dtype
        if column_type == "number" and dtype.is_numeric():
            may_be_infinite = dtype.is_float() and self.table.format.format not in ("csv", "xlsx")
            if may_be_infinite and values.is_infinite().any():
                raise self.refusal(values.is_infinite(), "is not finite. Pass it as missing=, or replace it.")
            return values
        is_stored = dtype == (pl.Boolean if column_type == "boolean" else DATETIME)
        return values if is_stored and column_type in ("boolean", "datetime") else None

    def booleans(self) -> pl.Series:
        return read_booleans(self.text)

    def usual_mark(self) -> DecimalMark:
        """The decimal mark where nothing but the file's separator hints at one."""
        if self.table.format.delimiter != ";" or not self.numerals.is_marked:
            return "."
        # Semicolons go with decimal commas, so 1,234 is taken as that; 1.234 could still be either.
        pointed = self.numerals.doubtful & self.text.str.contains(".", literal=True)
        if pointed.any():
            problem = "may have a decimal point or a thousands separator. Pass decimal=. or decimal=,"
            raise self.refusal(pointed, problem, "ambiguous_number")
        return ","

    def guessed_mark(self, mark: DecimalMark) -> list[Notice]:
        """A warning, if the guess decides what a cell such as 1,234 is."""
        if not self.numerals.is_marked or not (commas := self.text.str.contains(",", literal=True)).any():
            return []
        rows = (self.numerals.doubtful & commas).arg_true()
        if rows.is_empty():
            return []
        cell, value = self.text[rows[0]], self.numerals.under(mark)[rows[0]]
        message = f"In column {quoted(self.name)}, {quoted(cell)} is read as {value:.15g}."
        return [Notice("decimal_guessed", f"{message} If that is wrong, pass decimal=.")]

    def usual_order(self) -> DateOrder | None:
        """The date order where nothing hints at one: none is needed, or the column is refused."""
        if not self.dates.needs_order or not self.dates.doubtful.any():
            return None
        if all("{a}." in spelling for spelling in self.dates.formats if "{a}" in spelling):
            return "day_first"  # nobody writes the month first with points
        problem = (
            "leaves open whether the day or the month comes first. Pass day_first=true or day_first=false."
        )
        raise self.refusal(self.dates.doubtful, problem, "ambiguous_date")

    def check_unit(self, trained: str | None) -> None:
        """Refuse numbers in a unit other than the model's; a bare currency sign changes no scale."""
        for unit in self.numerals.units:
            if unit != trained and not (trained is None and re.fullmatch(CURRENCY, unit)):
                known = f"in {quoted(trained)}" if trained else "with no unit"
                problem = f"is in {quoted(unit)}, but the model learned numbers {known}. Send a plain number."
                raise self.refusal(self.text.str.contains(unit, literal=True), problem)

    def check_all_read(self, values: pl.Series, column_type: ColumnType, advice: str = "") -> list[str]:
        """Refuse any cell that gave no value, unless it marks a missing one. Returns those markers."""
        strays, markers = unread(self.text, values)
        if strays.any():
            words = self.text.filter(strays).unique(maintain_order=True).head(4).to_list()
            if strays[0] and self.table.lines is not None and self.table.format.header:
                height = self.table.format.header_rows + 1
                advice += f" If the row is part of the header, pass header_rows={height}."
            raise self.refusal(
                strays,
                f"is not {_NOUNS[column_type]}. Correct it, or pass missing= for {listed(words)} to count as "
                f"no value.{advice}",
            )
        return markers

    def refusal(self, bad: pl.Series, problem: str, code: str = "bad_value") -> InputError:
        """Names the first of the `bad` cells by row, column and value."""
        rows = bad.arg_true()
        others = f" (the first of {len(rows):,})" if len(rows) > 1 and self.table.is_whole else ""
        cell = f"{self.table.place(rows[0])}, column {quoted(self.name)}: {quoted(self.text[rows[0]])}"
        return InputError(code, f"{cell}{others} {problem}")
