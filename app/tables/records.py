"""Delimited text a record at a time, for a file's first rows and wherever it is untidy."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from app.tables.decoding import undecodable
from app.tables.limits import check_columns
from app.tables.numbers import is_plain_number
from app.tables.shape import HEAD_ROWS, Row, kind_of
from engine.data.cells import tidy
from engine.errors import InputError

_DELIMITERS = "\t;|,"  # the comma last: it is the likeliest to be part of a value
_LINE = re.compile(rb"[^\r\n]*(?:\r\r\n|\r\n|\r|\n)|[^\r\n]+")
_LINE_OR_GAP = re.compile(rb"([\r\n]+)|" + _LINE.pattern)
_DECLARATION = re.compile(rb'"?sep=([^\w\r\n"\x80-\xff])"?[\r\n]', re.IGNORECASE)
_QUOTED = re.compile(rb'"[^"]*"?')
_SAMPLE_BYTES = 1 << 20
NO_DELIMITER = "\x1f"  # stands in for a file of one column

csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))


class CutShortError(InputError):
    """The text ended inside quotes."""


class Position(NamedTuple):
    offset: int = 0
    line: int = 1


class Record(NamedTuple):
    start: Position
    end: Position
    cells: list[str]


def skip_lines(data: bytes, count: int) -> Position:
    offset = 0
    for match in islice(_LINE.finditer(data), min(count, len(data))):
        offset = match.end()
    return Position(offset, count + 1)


def records(data: bytes, start: Position, delimiter: str) -> Iterator[Record]:
    """A run of empty lines is one record with no cells."""
    end = start
    pending: list[str] = []

    def lines() -> Iterator[str]:
        nonlocal end
        for match in _LINE_OR_GAP.finditer(data, end.offset):
            if match.end() - match.start() > _SAMPLE_BYTES and not pending:  # before each cell takes its room
                check_columns(_QUOTED.sub(b"", match[0]).count(delimiter.encode()))
            try:
                text = match[0].decode()
            except UnicodeDecodeError as error:
                raise undecodable("utf-8", f"on line {end.line}") from error
            end = Position(match.end(), end.line + (_count_line_ends(text) if match[1] else 1))
            pending.append(text)
            yield re.sub(r" +(?=[\r\n]*$)", "", text) if delimiter == " " else text

    try:
        for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
            if len(pending) > 1 or (end.offset == len(data) and pending[0].count('"') % 2):
                # A quote left open swallows the rows below it, which only strict parsing notices.
                snug = (re.sub(r'" +', '"', line) for line in pending) if delimiter != " " else pending
                list(csv.reader(snug, delimiter=delimiter, skipinitialspace=True, strict=True))
            yield Record(start, end, cells)
            start = end
            pending.clear()
    except csv.Error as error:
        message = (
            f"A quote opened on line {start.line} is never closed. Close it, or double it inside quotes."
        )
        raise (CutShortError if end.offset == len(data) else InputError)("unclosed_quote", message) from error


def _count_line_ends(gap: str) -> int:
    return len(gap) - gap.count("\r\n") - gap.count("\r\r\n")


def head_rows(data: bytes, start: Position, delimiter: str) -> Iterator[tuple[Row, Record]]:
    """The rows that are not empty, each with its record."""
    after_gap = False
    for record in records(data, start, delimiter):
        text = "".join(record.cells)
        cells = list(map(str.strip if text.isascii() and "\0" not in text else tidy, record.cells))
        if any(cells):
            yield Row(record.start.line, cells, after_gap), record
        after_gap = not any(cells)


def declared_delimiter(data: bytes) -> str | None:
    """The separator in a first line such as `sep=;`, which is written for Excel."""
    match = _DECLARATION.match(data)
    return match[1].decode() if match else None


def find_delimiter(data: bytes, start: Position) -> str:
    """The separator that splits the most rows evenly; of two that do, the one that leaves more values."""
    data, start = data[start.offset : start.offset + _SAMPLE_BYTES], Position()
    head = data[: 1 << 16]
    marks = [mark for mark in _DELIMITERS if mark.encode() in head]
    if len(marks) == 1 and _even_rows(_sample(data, start, marks[0], n_rows=1)):
        return marks[0]
    samples = {mark: _sample(data, start, mark) for mark in marks}
    evenness = {mark: _even_rows(rows) for mark, rows in samples.items()}
    best = [mark for mark, count in evenness.items() if count and count == max(evenness.values())]
    if len(best) > 1:
        return max(best, key=lambda mark: _share_of_values(samples[mark]))
    if best and not (best == [","] and _is_one_column(samples[","])):
        return best[0]
    if b" " in head and not best:
        rows = _sample(data, start, " ")
        if len(rows) > 1 and _even_rows(rows) == len(rows) and sum(map(is_plain_number, rows[-1])) > 1:
            return " "
    # With nothing to split, a comma still lets a quoted value be read as one.
    return NO_DELIMITER if best else ","


def _sample(data: bytes, start: Position, delimiter: str, n_rows: int = HEAD_ROWS) -> list[list[str]]:
    rows = []
    with suppress(InputError):  # a wrong separator can make quotes look broken; the right one is read again
        for row, _ in islice(head_rows(data, start, delimiter), n_rows):
            rows.append(row.cells)
    return rows


def _even_rows(rows: list[list[str]]) -> int:
    """How many rows share the commonest width above one; none if the table is better seen as one column."""
    count = max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
    return count if count and (len(rows[0]) > 1 or 3 * count > len(rows)) else 0


def _share_of_values(rows: list[list[str]]) -> float:
    cells = [cell for row in rows[-10:] for cell in row]
    return sum(kind_of(cell) != "word" or not set(cell) & set(_DELIMITERS) for cell in cells) / len(cells)


def _is_one_column(rows: list[list[str]]) -> bool:
    """Whether one name stands over numbers with decimal commas."""
    numbers = (re.fullmatch("-?[0-9.]+(?:,[0-9]+)?", ",".join(row)) for row in rows[1:])
    return len(rows[0]) == 1 and all(numbers)
