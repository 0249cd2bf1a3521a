"""Reading a column as the type that a model was trained on, with the spellings that it knows."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from app.tables.conversion import Column, asked_order
from app.tables.dates import are_day_numbers
from app.tables.marks import doubtful_with, settle_marks, takes_points, trained_mark
from app.tables.needs import Needs
from app.tables.numbers import OTHER_MARK, plain_numbers
from app.tables.options import ReadOptions
from app.tables.raw import SHORT_COLUMN, filled
from app.tables.survey import Survey, lead_of_day, shows_mark
from app.tables.table import ColumnFormat, DateOrder, DecimalMark
from engine.data.cells import Spellings
from engine.errors import Notice, quoted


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
        if spec.type == "number" and (values := self._plain_numbers(column)) is not None:
            return values
        if spec.type == "number":
            values, advice = self._numbers(column, spec)
        elif spec.type == "datetime":
            values, advice = self._dates(column, spec)
        else:
            values, advice = column.booleans(), ""
        column.check_all_read(values, spec.type, advice)
        return values

    def _plain_numbers(self, column: Column) -> pl.Series | None:
        """The commonest case in one Polars call, where the general one takes a dozen."""
        cells = column.raw.values
        if cells.dtype != pl.String or column.raw.stored is not None or self.options.decimal:
            return None
        return plain_numbers(cells, pl.Float64) if self._takes_points(column) else None

    def _numbers(self, column: Column, spec: ColumnFormat) -> tuple[pl.Series, str]:
        numerals, asked = column.numerals, self.options.decimal
        advice = ""
        if asked:
            values = numerals.read(asked, strict=True)
            advice = f" The decimal mark is taken to be {quoted(asked)}; for the other, pass decimal=."
        elif not numerals.is_marked or (numerals.is_plain and self._takes_points(column)):
            values = numerals.read(".")
        else:
            values = self._under_either_mark(column, spec)
        column.check_unit(spec.unit)
        if not values.count() and column.text.str.contains("^[0-9]{1,2}:[0-9]{2}").any():
            return values, " If the model learned times as numbers, send their seconds since midnight."
        return values, advice if numerals.is_marked else ""

    def _takes_points(self, column: Column) -> bool:
        return takes_points(column.name, column.table.format.delimiter, self.needs)

    def _under_either_mark(self, column: Column, spec: ColumnFormat) -> pl.Series:
        numerals = column.numerals
        values = filled(*(numerals.read(mark, strict=True).cast(pl.Float64) for mark in OTHER_MARK))
        # Plain numbers are read without a survey, so the commas that cast doubt on them must call for one.
        if not numerals.doubtful.any() and not (self._takes_points(column) and numerals.shows(",")):
            return values
        if self.survey.marks is None:
            written = (each for each in self.numbers if each.raw.values.dtype == pl.String)
            whole = written if column.table.is_whole else self.survey.columns_like(column)
            self.survey.marks = settle_marks(whole, self.needs)
        marks = self.survey.marks[column.name]
        for sign, mark in marks.items():
            values = numerals.under(mark).zip_with(doubtful_with(sign, column), values)
        if "," in marks and not (spec.thousands and spec.decimal == marks[","]):
            self._tell_of_guess(column, marks[","])
        return values

    def _tell_of_guess(self, column: Column, mark: DecimalMark) -> None:
        delimiter = column.table.format.delimiter
        if trained_mark(column.name, delimiter, self.needs) or column.name in self.survey.guessed:
            return
        if not self.survey.total(shows_mark, column) and (notices := column.guessed_mark(mark)):
            self.survey.guessed.add(column.name)
            column.table.notices += notices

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
        if lead < 0:
            _refuse_dotted(column)
        return None if lead == 0 else "day_first" if lead > 0 else "month_first"


def _refuse_dotted(column: Column) -> None:
    """Alone, 01.02.2024 has the day first, and no other row may turn it into January."""
    differs = column.dates.under("day_first") != column.dates.under("month_first")
    if (dotted := (differs & column.text.str.contains(r"^\D*[0-9]{1,2}\.")).fill_null(False)).any():
        problem = (
            "is written as if the day came first, but other dates in the column have the month first. "
            "Pass day_first=true or day_first=false."
        )
        raise column.refusal(dotted, problem, "ambiguous_date")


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
    spellings = Spellings(levels)
    respelled = {cell: levels[code] for cell in unknown if (code := spellings.code(cell)) is not None}
    return column.text.replace(respelled) if respelled else column.text
