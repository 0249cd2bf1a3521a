"""Reading a table under the names and types that a model was trained on."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal

import polars as pl

from app.tables.conversion import Column, asked_order
from app.tables.dates import DATETIME, are_day_numbers
from app.tables.layout import Expected
from app.tables.names import find_column, fitting_names, fold_level, suggestion, tidy
from app.tables.numbers import ZERO_PADDED, blank_out, is_plain_number
from app.tables.options import ReadOptions
from app.tables.raw import SHORT_COLUMN, RawColumn, RawTable
from app.tables.sources import read_raw
from app.tables.table import ColumnFormat, DecimalMark, Table, TableFormat, Upload
from app.tables.wording import counted, listed, quoted
from engine.errors import InputError, Notice

_DTYPES = {"number": pl.Float64(), "category": pl.String(), "boolean": pl.Boolean(), "datetime": DATETIME}


def read_for_model(
    upload: Upload,
    options: ReadOptions,
    trained: TableFormat,
    wanted: Sequence[str],
    levels: Mapping[str, Sequence[str]],
    target: str | None = None,
) -> Table:
    """Read exactly the `wanted` columns, so that a row alone reads as it does in any batch.

    `levels` are the model's for its category columns. `target` is the column that a file may leave out
    when it has no header.
    """
    specs = {column.name: column for column in trained.columns}
    _check_asked_types(options, specs)
    raw = read_raw(upload, options, Expected(specs.keys(), trained.header_rows if trained.header else 0))
    raw.format.columns = [specs[name] for name in wanted]
    if not raw.n_rows:
        if raw.names and raw.format.format in ("csv", "xlsx"):
            _bind_by_name(raw, wanted, specs)  # a lone line that names nothing is no empty batch
        frame = pl.DataFrame([pl.Series(name, [], _DTYPES[specs[name].type]) for name in wanted])
        return Table(frame, raw.format, raw.notices)

    if raw.format.header:
        found = _bind_by_name(raw, wanted, specs)
    else:
        found = _bind_by_position(raw, wanted, trained, options, target)
    markers = [*trained.missing, *map(tidy, options.missing)]
    columns = {name: Column(name, blank_out(found[name], markers), raw) for name in wanted}
    numbers = [column for name, column in columns.items() if specs[name].type == "number"]
    converted = [
        _convert(column, specs[name], trained, options, levels.get(name, ()), numbers).alias(name)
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


def _bind_by_name(
    raw: RawTable, wanted: Sequence[str], specs: Mapping[str, ColumnFormat]
) -> dict[str, RawColumn]:
    sent = dict(zip(raw.names, raw.columns, strict=True))
    # A column that exactly names one of the model's never stands in for another.
    spare = [name for name in raw.names if name not in specs]
    found = {}
    for name in wanted:
        if name in sent:
            found[name] = sent.pop(name)
        elif fitting_names(name, spare):
            spare.remove(match := find_column(name, spare))
            found[name] = sent.pop(match)
    if absent := [name for name in wanted if name not in found]:
        advice = suggestion(absent[0], list(sent) or raw.names)
        if not found and raw.format.format in ("csv", "xlsx"):
            advice += " If the file has no header, pass header=false."
        raise InputError(
            "missing_column", f"The table lacks {listed(absent)}, which the model needs. {advice}"
        )
    _tell_of_extra_columns(raw, list(sent))
    return found


def _bind_by_position(
    raw: RawTable, wanted: Sequence[str], trained: TableFormat, options: ReadOptions, target: str | None
) -> dict[str, RawColumn]:
    every = [column.name for column in trained.columns]
    if trained.header and options.header is None:
        raise InputError(
            "missing_column",
            f"The file has no header that names {listed(wanted)}. Add one, or pass header=false to take its "
            "columns in the order of the training file.",
        )
    layouts = [every, [name for name in every if name != target], [name for name in every if name in wanted]]
    layouts = [names for names in layouts if set(wanted) <= set(names)]
    columns = list(raw.columns)
    while len(columns) > len(every) and columns[-1].is_blank().all():
        del columns[-1]
    names = next((names for names in layouts if len(names) == len(columns)), None)
    if names is None:
        widths = " or ".join(str(width) for width in dict.fromkeys(map(len, layouts)))
        raise InputError(
            "missing_column",
            f"The file has no header and {counted(len(columns), 'column')}, but the model takes {widths}. "
            f"Send that many, or add a header that names {listed(wanted)}.",
        )
    _tell_of_extra_columns(raw, [name for name in names if name not in wanted])
    return dict(zip(names, columns, strict=True))


def _tell_of_extra_columns(raw: RawTable, extra: list[str]) -> None:
    if extra:
        raw.notices.append(
            Notice("extra_columns", f"Passed over {listed(extra)}, which the model does not use.")
        )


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
