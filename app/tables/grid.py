"""From the cells below a header to a raw table: what text files and sheets have in common."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from app.tables.footer import find_footer
from app.tables.layout import Layout
from app.tables.names import positional_name, unique_names
from app.tables.options import ReadOptions
from app.tables.raw import RawColumn, RawTable
from app.tables.shape import kind_of
from app.tables.table import TableFormat
from app.tables.wording import counted, quoted
from engine.errors import InputError, Notice


class RaggedRow(NamedTuple):
    line: int
    cells: list[str]


def assemble(
    columns: Sequence[RawColumn],
    lines: pl.Series,
    layout: Layout,
    table_format: TableFormat,
    options: ReadOptions,
    ragged: Sequence[RaggedRow] = (),
) -> RawTable:
    """Leave out empty rows, repeated headers and the footer; refuse ragged rows; name the columns."""
    notices = list(layout.notices)
    unwanted = _empty_rows(columns, lines)
    if ragged:
        unwanted &= ~lines.is_in([row.line for row in ragged])
    empty_lines = lines.filter(unwanted)
    repeats = _header_repeats(columns, len(lines), layout)
    if repeats.any():
        message = f"Passed over {counted(int(repeats.sum()), 'repeat')} of the header, from line "
        notices.append(Notice("header_repeated", f"{message}{lines.filter(repeats)[0]}."))
        unwanted |= repeats
    if unwanted.any():
        columns, lines = [column.filter(~unwanted) for column in columns], lines.filter(~unwanted)

    skip_footer = options.skip_footer
    if skip_footer is None:
        skip_footer, footer_notices = find_footer(columns, lines)
        notices += footer_notices
    n_rows = max(len(lines) - skip_footer, 0)
    if skip_footer:
        columns, lines = [column.slice(0, n_rows) for column in columns], lines.head(n_rows)
    if ragged and n_rows and ragged[0].line <= lines[-1]:
        raise _ragged(ragged[0], lines, layout, len(columns))

    if layout.names is None:
        names = [positional_name(index) for index in range(len(columns))]
    else:
        written = (layout.names + [""] * len(columns))[: len(columns)]
        kept = [
            index for index, column in enumerate(columns) if written[index] or not column.is_blank().all()
        ]
        columns = [columns[index] for index in kept]
        names, name_notices = unique_names([written[index] for index in kept])
        notices += name_notices
    table_format.header = layout.names is not None
    table_format.header_rows = layout.header_rows
    table_format.skip_rows = layout.skip_rows
    table_format.skip_footer = skip_footer
    between = empty_lines.filter(empty_lines < lines[-1]).to_list() if n_rows and len(empty_lines) else []
    return RawTable(table_format, names, columns, n_rows, lines, notices, between)


def _empty_rows(columns: Sequence[RawColumn], lines: pl.Series) -> pl.Series:
    if len(columns) == 1:
        # An empty line is all that a lone column can write for a missing value, so only the last ones go.
        written = lines.filter(columns[0].values.is_not_null())
        return lines > (written[-1] if len(written) else 0)
    empty = lines.is_not_null()
    for column in sorted(columns, key=lambda column: column.values.dtype == pl.String):  # the cheapest first
        empty &= column.is_blank()
        if not empty.any():
            break
    return empty


def _header_repeats(columns: Sequence[RawColumn], n_rows: int, layout: Layout) -> pl.Series:
    """A mask of the rows that repeat the header, as files joined end to end do."""
    none = pl.Series("", [False]).new_from_index(0, n_rows)
    named = [(column.values, name) for column, name in zip(columns, layout.names or [], strict=False) if name]
    if len(named) < 2 or any(values.dtype != pl.String or name.isdigit() for values, name in named):
        return none
    same = ~none
    for values, name in named:
        same &= (values.str.strip_chars() == name).fill_null(False)
        if not same.any():
            return none
    # Two columns of words can spell their own names by chance.
    has_numbers = any(kind_of(cell) == "number" for row in layout.body for cell in row.cells)
    return same if has_numbers or len(named) > 2 else none


def _ragged(row: RaggedRow, lines: pl.Series, layout: Layout, width: int) -> InputError:
    names = layout.names or [positional_name(index) for index in range(width)]
    found = f"Row {(lines < row.line).sum() + 1} (line {row.line}) has {counted(len(row.cells), 'cell')}"
    if len(row.cells) < len(names):
        problem = (
            f"it ends at {quoted(row.cells[-1])}, with nothing for column {quoted(names[len(row.cells)])}. "
            "Complete it, or pass fill_short_rows=true; for notes below the table, pass skip_footer="
        )
    else:
        problem = (
            f"no column takes {quoted(next(filter(None, row.cells[len(names) :]), ''))}. Quote any value "
            "that holds the separator, or pass delimiter=, skip_rows= or skip_footer="
        )
    return InputError(
        "ragged_row", f"{found} where the table has {counted(len(names), 'column')}: {problem}."
    )
