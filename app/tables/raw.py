"""A table after parsing and before typing: what every file format is turned into."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

import polars as pl

from app.tables.table import Ids, TableFormat
from engine.data.cells import NO_VALUE, tidy
from engine.errors import Notice

SHORT_COLUMN = 256  # up to this many values, a Python loop costs less than a Polars query


@dataclass(frozen=True)
class RawColumn:
    """Series here are nameless, because Polars takes names such as `^a.*$` for patterns."""

    values: pl.Series  # text, or already of a dtype that a Table may hold
    stored: pl.Series | None = None  # amid text, the cells that the file stores as numbers
    original: Ids | None = None  # for a column that may be carried through, where `values` would change it

    def text(self) -> pl.Series:
        """The cells as tidy text, with blanks as nulls and whole numbers without a point."""
        values = self.values
        if values.dtype == pl.String:
            return _tidy_column(values)
        if values.dtype.is_temporal():
            return values.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
        text = values.cast(pl.String)
        return text.str.strip_suffix(".0") if values.dtype.is_float() else text

    def filter(self, keep: pl.Series) -> "RawColumn":
        return RawColumn(self.values.filter(keep), None if self.stored is None else self.stored.filter(keep))

    def slice(self, offset: int, length: int | None = None) -> "RawColumn":
        stored = None if self.stored is None else self.stored.slice(offset, length)
        return RawColumn(self.values.slice(offset, length), stored)

    def is_blank(self) -> pl.Series:
        if self.values.dtype != pl.String:
            return self.values.is_null()
        return (self.values.str.strip_chars() == "").fill_null(True)


NOT_NEEDED = RawColumn(pl.Series("", [], pl.String))


@dataclass
class RawTable:
    format: TableFormat
    names: list[str]
    columns: Sequence[RawColumn]
    n_rows: int
    lines: pl.Series | None = None  # where each row starts in a text file or sheet
    notices: list[Notice] = field(default_factory=list)
    is_whole: bool = True  # otherwise a block of a longer table
    first_row: int = 0
    categories: Sequence[str] = ()  # the columns that the file itself gives that type

    def place(self, row: int) -> str:
        """Where a row is, counted from 1, as the file's owner would look for it."""
        place = f"Row {self.first_row + row + 1}"
        if self.lines is None:
            return place
        return f"{place} ({'sheet row' if self.format.sheet else 'line'} {self.lines[row]})"


# A table in one or more blocks. Each call starts again at the top.
Blocks = Callable[[], Iterator[RawTable]]


def all_false(length: int) -> pl.Series:
    return pl.Series("", [False]).new_from_index(0, length)


def without(values: pl.Series, unwanted: pl.Series) -> pl.Series:
    """`values` with nulls where `unwanted` is true."""
    return values.set(unwanted.fill_null(False), None) if unwanted.any() else values


def filled(values: pl.Series, fallback: pl.Series) -> pl.Series:
    """`values`, taking `fallback` where they are null."""
    return values.zip_with(values.is_not_null(), fallback)


def are_within(numbers: pl.Series, low: float, high: float) -> bool:
    """Unlike `is_between`, this makes no masks."""
    least = cast(float | None, numbers.min())
    return least is None or (low <= least and cast(float, numbers.max()) <= high)


def unread(text: pl.Series, values: pl.Series) -> tuple[pl.Series, list[str]]:
    """Of the cells that gave no value: a mask of the stray words, and the markers of a missing value."""
    if values.null_count() == text.null_count():
        return all_false(len(text)), []
    failed = values.is_null() & text.is_not_null()
    words = text.filter(failed).unique()
    markers = sorted(words.filter(words.str.to_lowercase().is_in(list(NO_VALUE))))
    return (failed & ~text.is_in(markers) if markers else failed), markers


def _tidy_column(text: pl.Series) -> pl.Series:
    """`tidy` for a whole column."""
    if len(text) <= SHORT_COLUMN:
        return pl.Series("", [(cell and tidy(cell)) or None for cell in text.to_list()], pl.String)
    if not text.str.contains(r"^ | $|^$|[^ -~]").any():
        return text
    if text.str.contains("[^ -~]").any():
        text = text.str.normalize("NFC").str.replace_many(["\xa0", "\0"], [" ", ""])
    text = text.str.strip_chars()
    return without(text, text == "")
