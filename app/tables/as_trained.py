"""Reading a column as the type that a model was trained on, with the spellings that it knows."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import polars as pl

from app.tables.conversion import Column, asked_order
from app.tables.dates import are_day_numbers
from app.tables.names import fold_level
from app.tables.needs import Needs
from app.tables.numbers import ZERO_PADDED, is_plain_number
from app.tables.options import ReadOptions
from app.tables.raw import SHORT_COLUMN
from app.tables.survey import Survey, has_doubtful_number, has_point, lead_of_day, lead_of_point
from app.tables.table import ColumnFormat, DateOrder, DecimalMark
from app.tables.wording import quoted
from engine.errors import Notice


@dataclass(frozen=True)
class Converter:
    options: ReadOptions
    needs: Needs
    numbers: Sequence[Column]  # all the columns of that type
    survey: Survey

    def convert(self, column: Column) -> pl.Series:
        spec = self.needs.specs[column.name]
        if spec.type == "category":
            return _as_levels(column, self.needs.levels.get(column.name, ()))
        if (values := column.stored_as(spec.type)) is not None:
            if spec.unit == "%":
                _tell_of_fractions(column, values)
            return values
        if spec.type == "number":
            values, advice = self._numbers(column, spec)
        elif spec.type == "datetime":
            values, advice = self._dates(column, spec)
        else:
            values, advice = column.booleans(), ""
        column.check_all_read(values, spec.type, advice)
        return values

    def _numbers(self, column: Column, spec: ColumnFormat) -> tuple[pl.Series, str]:
        numerals, asked = column.numerals, self.options.decimal
        mark = asked or (self._decimal_mark(column, spec) if numerals.is_marked else ".")
        is_strict = asked or (numerals.may_mix(mark) and self.survey.total(has_doubtful_number, column))
        values = numerals.read(mark, strict=bool(is_strict))
        column.check_unit(spec.unit)
        advice = f" The decimal mark is taken to be {quoted(mark)}; for the other, pass decimal=."
        return values, advice if numerals.is_marked else ""

    def _decimal_mark(self, column: Column, spec: ColumnFormat) -> DecimalMark:
        """The training file's mark holds only for a file with the same separator."""
        delimiter, trained = column.table.format.delimiter, self.needs.trained
        had_mark = trained.decimal == "," or any(each.decimal for each in trained.columns)  # 7 shows none
        if delimiter is not None and delimiter == trained.delimiter and had_mark:
            mark = spec.decimal or trained.decimal
            # Quoted decimal commas in training do not turn the 1.234 of a plain CSV into 1234.
            if not (delimiter == mark and not spec.thousands and self.survey.total(has_point, column)):
                return mark
        if evident := self._evident_mark(column):
            return evident
        if delimiter != ",":  # the file's other numbers may show its habit
            written = (other for other in self.numbers if other.raw.values.dtype == pl.String)
            if len(shown := {each for other in written if (each := self._evident_mark(other))}) == 1:
                return shown.pop()
        mark = column.usual_mark()
        is_known = (spec.thousands and spec.decimal == mark) or column.name in self.survey.guessed
        if not is_known and (notices := column.guessed_mark(mark)):
            self.survey.guessed.add(column.name)
            column.table.notices += notices
        return mark

    def _evident_mark(self, column: Column) -> DecimalMark | None:
        lead = self.survey.total(lead_of_point, column)
        return None if lead == 0 else "." if lead > 0 else ","

    def _dates(self, column: Column, spec: ColumnFormat) -> tuple[pl.Series, str]:
        order = (
            asked_order(self.options)
            or spec.date_order
            or self._evident_order(column)
            or column.usual_order()
        )
        values = column.dates.under(order or "day_first")
        if order and column.dates.needs_order:
            return values, f" Dates are read {order.replace('_', ' ')}; for the other order, pass day_first=."
        if values.null_count() == len(values) and are_day_numbers(column.text):
            return (
                values,
                " If these are a spreadsheet's serial numbers, format them as dates and save again.",
            )
        return values, ""

    def _evident_order(self, column: Column) -> DateOrder | None:
        lead = column.dates.needs_order and self.survey.total(lead_of_day, column)
        return None if lead == 0 else "day_first" if lead > 0 else "month_first"


def _tell_of_fractions(column: Column, values: pl.Series) -> None:
    """A sheet shows 45% and stores 0.45, which is a hundredth of what the text 45% is read as."""
    if column.table.format.format == "xlsx" and values.dtype.is_float() and values.is_between(-1, 1).all():
        message = (
            f"The model learned column {quoted(column.name)} in percent, with 45% as 45, but the sheet "
            "stores nothing above 1. If its cells are formatted as percentages, send it as CSV."
        )
        column.table.notices.append(Notice("maybe_fractions", message))


def _as_levels(column: Column, levels: Sequence[str]) -> pl.Series:
    """The column's text, with other spellings of the model's levels put as the model has them."""
    known = {*levels, None}

    def unknown_in(text: pl.Series) -> set[str]:
        return set((text if len(text) <= SHORT_COLUMN else text.unique()).to_list()) - known

    if column.raw.values.dtype == pl.String and not unknown_in(column.raw.values):
        return column.raw.values
    unknown = unknown_in(column.text)
    if not unknown:
        return column.text
    spellings = defaultdict(list)
    for level in levels:
        spellings[_level_key(level)].append(level)
    respelled = {
        cell: fitting[0]
        for cell in unknown
        # A spreadsheet drops the zeros of 007, but nothing adds them to 7.
        if len(fitting := spellings.get(_level_key(cell), [])) == 1 and not re.match(ZERO_PADDED, cell)
    }
    return column.text.replace(respelled) if respelled else column.text


def _level_key(level: str) -> str | Decimal:
    is_number = is_plain_number(level) and not re.search("[eE][-+]?[0-9]{4}", level)
    if time_of_day := re.fullmatch("0?([0-9]{1,2}:[0-9]{2})(?::00)?", level):  # a sheet has 9:30 as 09:30:00
        return time_of_day[1]
    return Decimal(level) if is_number else fold_level(level)
