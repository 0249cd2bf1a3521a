"""From the cells below a header to a raw table: what text files and sheets have in common."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from app.tables.footer import FOOTER_SAMPLE, find_footer
from app.tables.layout import Layout
from app.tables.limits import check_cells
from app.tables.names import positional_name, unique_names
from app.tables.options import ReadOptions
from app.tables.raw import RawColumn, RawTable, all_false
from app.tables.shape import kind_of
from app.tables.table import TableFormat
from engine.errors import InputError, Notice, quoted
from engine.explain.spelling import counted


class RaggedRow(NamedTuple):
    line: int
    cells: list[str]


class Stretch(NamedTuple):
    """The rows of a file's body, or of a part of it, as they were parsed."""

    columns: Sequence[RawColumn]
    lines: pl.Series
    ragged: Sequence[RaggedRow] = ()
    blank_lines: Sequence[range] = ()  # those with not even a separator, which are no rows
    is_last: bool = True


@dataclass(frozen=True)
class _Rows:
    columns: Sequence[RawColumn]
    lines: pl.Series
    is_empty: pl.Series

    def filter(self, keep: pl.Series) -> "_Rows":
        if keep.all():
            return self
        columns = [column.filter(keep) for column in self.columns]
        return _Rows(columns, self.lines.filter(keep), self.is_empty.filter(keep))

    def slice(self, offset: int, length: int | None = None) -> "_Rows":
        if offset == 0 and length == len(self.lines):
            return self
        columns = [column.slice(offset, length) for column in self.columns]
        return _Rows(columns, self.lines.slice(offset, length), self.is_empty.slice(offset, length))

    def followed_by(self, other: "_Rows") -> "_Rows":
        """Only text files come in parts. A column of numbers may turn to text, and never turns back."""
        columns = [
            RawColumn(pl.concat([above.values.cast(below.values.dtype), below.values]))
            for above, below in zip(self.columns, other.columns, strict=True)
        ]
        return _Rows(
            columns, pl.concat([self.lines, other.lines]), pl.concat([self.is_empty, other.is_empty])
        )

    def end_without(self, n_last: int) -> int:
        """The number of rows down to the last that is not empty, once `n_last` such are left out."""
        written = (~self.is_empty).arg_true()
        return written[-n_last - 1] + 1 if len(written) > n_last else 0


@dataclass
class _Tally:
    count: int = 0
    first_line: int = 0

    def add(self, lines: pl.Series | Sequence[int]) -> None:
        if len(lines):
            self.count, self.first_line = self.count + len(lines), self.first_line or lines[0]

    def notices(self, code: str, noun: str, message: str) -> list[Notice]:
        text = f"{message.format(counted(self.count, noun))}, from line {self.first_line}."
        return [Notice(code, text)] if self.count else []


@dataclass
class Grid:
    """Leaves out repeated headers and the footer, refuses ragged rows, and names the columns.

    A model's answers are matched to rows by position, so for a model a row of empty cells stays.
    """

    stretches: Callable[[], Iterator[Stretch]]  # each call starts at the top
    layout: Layout
    table_format: TableFormat
    options: ReadOptions
    is_for_model: bool
    _blank: set[int] | None = None  # the unnamed columns that hold nothing anywhere

    def blocks(self) -> Iterator[RawTable]:
        """What counts rows over the whole file is told with the last block."""
        repeats, blanks, empties = _Tally(), _Tally(), _Tally()
        held: _Rows | None = None
        ragged: list[RaggedRow] = []
        blank_lines: list[range] = []
        first_row = 0
        for index, stretch in enumerate(self.stretches()):
            rows = self._sift(stretch, repeats)
            rows = rows if held is None else held.followed_by(rows)
            check_cells(len(rows.lines), len(rows.columns))
            ragged += stretch.ragged
            blank_lines += stretch.blank_lines
            if stretch.is_last:
                n_rows, notices = self._end(rows)
            else:  # the last rows wait, in case they are the footer
                n_rows, notices = rows.end_without(max(FOOTER_SAMPLE, self.options.skip_footer or 0)), []
            rows, held = rows.slice(0, n_rows), rows.slice(n_rows)
            last_line = rows.lines[-1] if n_rows else 0
            if ragged and ragged[0].line <= last_line:
                raise _ragged(ragged[0], first_row, rows, self.layout)
            if self.is_for_model and len(rows.columns) > 1:
                empties.add(rows.lines.filter(rows.is_empty))
                for gap in blank_lines:
                    blanks.add(gap if gap.start < last_line else ())
            elif self.is_for_model and stretch.is_last and not self.table_format.skip_footer:
                blanks.add(held.lines)  # missing values, or only the file's end
            blank_lines = [gap for gap in blank_lines if gap.start > last_line]
            if stretch.is_last:
                notices += repeats.notices("header_repeated", "repeat", "Passed over {} of the header")
                notices += blanks.notices("blank_lines", "blank line", "Passed over {} with no answer")
                notices += empties.notices("empty_rows", "empty row", "Answered {} with every value missing")
            if n_rows or stretch.is_last:
                table = self._named(rows, notices, is_whole=stretch.is_last and index == 0)
                yield replace(table, first_row=first_row)
            first_row += n_rows

    def _sift(self, stretch: Stretch, repeats: _Tally) -> _Rows:
        columns, lines = stretch.columns, stretch.lines
        is_empty = _empty_rows(columns, lines)
        if stretch.ragged:
            is_empty &= ~lines.is_in([row.line for row in stretch.ragged])
        unwanted = _header_repeats(columns, len(lines), self.layout)
        repeats.add(lines.filter(unwanted))
        # A blank line is all that a lone column can write for a missing value.
        if len(columns) != 1 and not self.is_for_model:
            unwanted |= is_empty
        return _Rows(columns, lines, is_empty).filter(~unwanted)

    def _end(self, rows: _Rows) -> tuple[int, list[Notice]]:
        """How many of the file's last rows are data."""
        skip_footer, notices = self.options.skip_footer, list[Notice]()
        if skip_footer is None:
            written = rows.filter(~rows.is_empty)
            skip_footer, notices = find_footer(written.columns, written.lines, self._down_to)
        self.table_format.skip_footer = skip_footer
        may_end_in_blank_lines = len(rows.columns) == 1 and self.table_format.format == "csv"
        n_rows = rows.end_without(skip_footer) if skip_footer or may_end_in_blank_lines else len(rows.lines)
        return n_rows, notices

    def _down_to(self, index: int, line: int) -> Iterator[RawColumn]:
        """The whole of a column above a line."""
        return (each.columns[index].filter(each.lines < line) for each in self.stretches())

    def _named(self, rows: _Rows, notices: list[Notice], is_whole: bool) -> RawTable:
        columns, layout = rows.columns, self.layout
        if layout.names is None:
            names, name_notices = [positional_name(index) for index in range(len(columns))], list[Notice]()
        else:
            written = (layout.names + [""] * len(columns))[: len(columns)]
            if unnamed := {index for index, name in enumerate(written) if not name}:
                unnamed = _blank_among(unnamed, columns) if is_whole else self._blank_throughout(unnamed)
            kept = [index for index in range(len(columns)) if index not in unnamed]
            columns = [columns[index] for index in kept]
            names, name_notices = unique_names([written[index] for index in kept])
        table_format = self.table_format
        table_format.header = layout.names is not None
        table_format.header_rows = layout.header_rows
        table_format.skip_rows = layout.skip_rows
        notices = [*layout.notices, *notices, *name_notices]
        return RawTable(table_format, names, columns, len(rows.lines), rows.lines, notices, is_whole=is_whole)

    def _blank_throughout(self, indexes: set[int]) -> set[int]:
        if self._blank is None:
            for stretch in self.stretches():
                if not (indexes := _blank_among(indexes, stretch.columns)):
                    break
            self._blank = indexes
        return self._blank


def _blank_among(indexes: set[int], columns: Sequence[RawColumn]) -> set[int]:
    return {index for index in indexes if columns[index].is_blank().all()}


def _empty_rows(columns: Sequence[RawColumn], lines: pl.Series) -> pl.Series:
    if len(columns) == 1:
        return columns[0].values.is_null()
    if any(column.values.dtype != pl.String and not column.values.has_nulls() for column in columns):
        return all_false(len(lines))
    empty = ~all_false(len(lines))
    for column in sorted(columns, key=lambda column: column.values.dtype == pl.String):  # the cheapest first
        empty &= column.is_blank()
        if not empty.any():
            break
    return empty


def _header_repeats(columns: Sequence[RawColumn], n_rows: int, layout: Layout) -> pl.Series:
    """A mask of the rows that repeat the header, as files joined end to end do."""
    none = all_false(n_rows)
    named = [(column.values, name) for column, name in zip(columns, layout.names or [], strict=False) if name]
    if len(named) < 2 or any(values.dtype != pl.String or name.isdigit() for values, name in named):
        return none
    same = ~none
    for values, name in named:
        same &= (values.str.strip_chars() == name).fill_null(False)
        if not same.any():
            return none
    # Two columns of letters can spell their own names by chance.
    if len(named) > 2 or any(len(name) > 1 for _, name in named):
        return same
    return same if any(kind_of(cell) == "number" for row in layout.body for cell in row.cells) else none


def _ragged(row: RaggedRow, first_row: int, rows: _Rows, layout: Layout) -> InputError:
    names = layout.names or [positional_name(index) for index in range(len(rows.columns))]
    number = first_row + (rows.lines < row.line).sum() + 1
    found = f"Row {number} (line {row.line}) has {counted(len(row.cells), 'cell')}"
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
