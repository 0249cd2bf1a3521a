"""Reading a table under the names and types that a model was trained on."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal

import polars as pl

from app.tables.conversion import Column, asked_order
from app.tables.dates import DATETIME, are_day_numbers
from app.tables.matching import match_columns
from app.tables.names import find_column, fold_level, tidy
from app.tables.needs import Needs
from app.tables.numbers import ZERO_PADDED, blank_out, is_plain_number
from app.tables.options import ReadOptions
from app.tables.raw import SHORT_COLUMN, RawTable
from app.tables.sources import read_raw
from app.tables.table import ColumnFormat, DecimalMark, Table, TableFormat, Upload
from app.tables.wording import counted, quoted
from engine.errors import InputError, Notice

_DTYPES = {"number": pl.Float64(), "category": pl.String(), "boolean": pl.Boolean(), "datetime": DATETIME}


def read_for_model(upload: Upload, options: ReadOptions, needs: Needs) -> Table:
    """Read exactly the wanted columns, so that a row alone reads as it does in any batch."""
    return bind(read_raw(upload, options, needs), options, needs)


def bind(raw: RawTable, options: ReadOptions, needs: Needs) -> Table:
    """The wanted columns of a parsed table, under the model's types."""
    specs, trained, wanted = needs.specs, needs.trained, needs.wanted
    _check_asked_types(options, specs)
    raw.format.columns = [specs[name] for name in wanted]
    if not raw.n_rows:
        if raw.names and raw.format.format in ("csv", "xlsx"):
            match_columns(raw, options, needs)  # a lone line that names nothing is no empty batch
        frame = pl.DataFrame([pl.Series(name, [], _DTYPES[specs[name].type]) for name in wanted])
        return Table(frame, raw.format, raw.notices)

    positions = match_columns(raw, options, needs)
    markers = [*trained.missing, *map(tidy, options.missing)]
    columns = {
        name: Column(name, blank_out(raw.columns[position], markers), raw)
        for name, position in zip(wanted, positions, strict=True)
    }
    numbers = [column for name, column in columns.items() if specs[name].type == "number"]
    converted = [
        _convert(column, specs[name], trained, options, needs.levels.get(name, ()), numbers).alias(name)
        for name, column in columns.items()
    ]
    _tell_of_empty_rows(raw)
    return Table(pl.DataFrame(converted), raw.format, raw.notices)


def _check_asked_types(options: ReadOptions, specs: Mapping[str, ColumnFormat]) -> None:
    for name, asked in options.column_types().items():
        spec = specs[find_column(name, list(specs))]
        if spec.type != asked:
            message = f"The model reads column {quoted(spec.name)} as {spec.type}; type= cannot change that."
            raise InputError("type_fixed", message)


def _tell_of_empty_rows(raw: RawTable) -> None:
    """Answers are matched to rows by position, so rows left out between others must be known."""
    if raw.empty_lines:
        count, first = len(raw.empty_lines), raw.empty_lines[0]
        message = f"Passed over {counted(count, 'empty row')} with no answer, from line {first}."
        raw.notices.append(Notice("empty_rows", message))


def _tell_of_fractions(column: Column, values: pl.Series) -> None:
    """A sheet shows 45% and stores 0.45, which is a hundredth of what the text 45% is read as."""
    if column.table.format.format == "xlsx" and values.dtype.is_float() and values.is_between(-1, 1).all():
        message = (
            f"The model learned column {quoted(column.name)} in percent, with 45% as 45, but the sheet "
            "stores nothing above 1. If its cells are formatted as percentages, send it as CSV."
        )
        column.table.notices.append(Notice("maybe_fractions", message))


def _convert(
    column: Column,
    spec: ColumnFormat,
    trained: TableFormat,
    options: ReadOptions,
    levels: Sequence[str],
    numbers: Sequence[Column],
) -> pl.Series:
    if spec.type == "category":
        return _as_levels(column, levels)
    if (values := column.stored_as(spec.type)) is not None:
        if spec.unit == "%":
            _tell_of_fractions(column, values)
        return values
    advice = ""
    if spec.type == "number":
        mark = options.decimal or _decimal_mark(column, spec, trained, numbers)
        values = column.numerals.read(mark, strict=options.decimal is not None)
        column.check_unit(spec.unit)
        if column.numerals.is_marked:
            advice = f" The decimal mark is taken to be {quoted(mark)}; for the other, pass decimal=."
    elif spec.type == "datetime":
        order = asked_order(options) or spec.date_order or column.dates.evident_order or column.usual_order()
        values = column.dates.under(order or "day_first")
        if order and column.dates.needs_order:
            advice = f" Dates are read {order.replace('_', ' ')}; for the other order, pass day_first=."
        elif values.null_count() == len(values) and are_day_numbers(column.text):
            advice = " If these are a spreadsheet's serial numbers, format them as dates and save again."
    else:
        values = column.booleans()
    column.check_all_read(values, spec.type, advice)
    return values


def _decimal_mark(
    column: Column, spec: ColumnFormat, trained: TableFormat, numbers: Sequence[Column]
) -> DecimalMark:
    """The training file's mark holds only for a file with the same separator."""
    delimiter = column.table.format.delimiter
    had_mark = any(each.decimal for each in trained.columns)  # whole numbers show none
    if delimiter is not None and delimiter == trained.delimiter and (had_mark or trained.decimal == ","):
        mark = spec.decimal or trained.decimal
        # Quoted decimal commas in training do not turn the 1.234 of a plain CSV into 1234.
        if not (delimiter == mark and not spec.thousands and column.text.str.contains(r"\.").any()):
            return mark
    if column.numerals.evident_mark:
        return column.numerals.evident_mark
    if column.numerals.is_marked and delimiter != ",":  # the file's other numbers may show its habit
        written = (other for other in numbers if other.raw.values.dtype == pl.String)
        shown = {evident for other in written if (evident := other.numerals.evident_mark)}
        if len(shown) == 1:
            return shown.pop()
    mark = column.usual_mark()
    if not (spec.thousands and spec.decimal == mark):
        column.table.notices += column.guessed_mark(mark)
    return mark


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
