"""Where a table ends: totals and notes below it are not data."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from statistics import median_high

import numpy as np
import polars as pl

from app.tables.numbers import OTHER_MARK, Numerals
from app.tables.raw import RawColumn
from app.tables.shape import HEAD_ROWS, Row, Shape, kind_of
from engine.arrays import Floats
from engine.errors import Notice, quoted
from engine.explain.spelling import counted

FOOTER_SAMPLE = 2 * HEAD_ROWS
# All of the column at an index that lies above a line, in parts.
Above = Callable[[int, int], Iterable[RawColumn]]

_TOTAL = re.compile(r"(?:grand |sub)?(?:totals?|totale?|sum|summe|gesamt|합 ?계|총 ?계|계|合計|合计):?", re.I)
_NOTE = re.compile(
    r"(?:sources?|notes?|fonte|fuente|quelle|출처|자료|주) ?[:)]|[*#†]+ |[©※]|```|\(\d+ rows?\b|\x1a$", re.I
)


def find_footer(columns: Sequence[RawColumn], lines: pl.Series, above: Above) -> tuple[int, list[Notice]]:
    """How many of the last rows are totals or notes. The columns end the table, and hold no empty rows."""
    if len(lines) < 2 or len(columns) < 2 or not _may_end_in_footer(columns):
        return 0, []
    rows = _last_rows(columns, lines, FOOTER_SAMPLE)
    shape = Shape(rows[: (len(rows) + 1) // 2])
    end = len(rows)
    for index in reversed(range(max(1, len(rows) - HEAD_ROWS), len(rows))):
        if _starts_notes(rows, index, shape):
            end = index
        elif _holds_data(rows[index], shape):
            break
    if _is_total(rows[:end], columns, len(lines) - (len(rows) - end) - 1, shape, above):
        end -= 1
    if end == len(rows):
        return 0, []
    message = (
        f"Passed over {counted(len(rows) - end, 'row')} of totals or notes below the table, from line "
        f"{rows[end].line}: {quoted(' '.join(rows[end].filled))}. If they are data, pass skip_footer=0."
    )
    return len(rows) - end, [Notice("footer_skipped", message)]


def _may_end_in_footer(columns: Sequence[RawColumn]) -> bool:
    """A cheap look: a footer is labelled, or has words in the first column and leaves other cells empty."""
    last = [str(cell).strip() if (cell := column.values[-1]) is not None else "" for column in columns]
    labels = [*last[:3], next(filter(None, last), "")]
    if any(_TOTAL.fullmatch(cell) or _NOTE.match(cell) for cell in labels):
        return True
    first = columns[0].values
    if all(last) or first.dtype != pl.String:
        return False
    return any(cell and kind_of(cell.strip()) == "word" for cell in first.tail(HEAD_ROWS).to_list())


def _last_rows(columns: Sequence[RawColumn], lines: pl.Series, count: int) -> list[Row]:
    offset = max(0, len(lines) - count)
    cells = zip(*(column.slice(offset).text().to_list() for column in columns), strict=True)
    rows, next_line = [], lines[offset]
    for line, row in zip(lines.slice(offset), cells, strict=True):
        rows.append(Row(line, [cell or "" for cell in row], after_gap=line > next_line))
        next_line = line + 1 + sum(cell.count("\n") for cell in row if cell)
    return rows


def _holds_data(row: Row, shape: Shape) -> bool:
    fitting, words = shape.typed_cells(row)
    is_prose = bool(words) and not fitting  # a sentence, split at its commas
    return len(fitting) > 1 or (2 * len(row.filled) > shape.fullness and not is_prose)


def _starts_notes(rows: list[Row], index: int, shape: Shape) -> bool:
    """A lone phrase unlike the rest of its column. A lone value is a short or sparse row, and stays."""
    row = rows[index]
    first = row.cells[0]
    if _NOTE.match(first) and not any(_NOTE.match(cell) for cell in shape.column(0)):
        return len(row.filled) <= 2 and not shape.typed_cells(row)[0]
    if row.filled != [first] or kind_of(first) != "word" or shape.fullness < 2:
        return False
    usual_words = median_high(len(cell.split()) for cell in shape.column(0))
    words = len(first.split())
    return words > usual_words + 2 or (words > 1 and (0 in shape.kinds or row.after_gap or ": " in first))


def _is_total(
    rows: list[Row], columns: Sequence[RawColumn], position: int, shape: Shape, above: Above
) -> bool:
    """Whether the last row is labelled as a total, and is one: Total is also a company."""
    row = rows[-1]
    label = row.filled[0] if row.filled else ""
    at = row.cells.index(label)
    if len(rows) < 2 or not _TOTAL.fullmatch(label) or any(other.cells[at] == label for other in rows[:-1]):
        return False
    text_columns = [index for index in range(len(columns)) if index != at and index not in shape.kinds]
    if at in shape.kinds or (text_columns and not any(row.cells[index] for index in text_columns)):
        return True
    for index in shape.typed_cells(row)[0]:
        sums = sum(map(_sums, above(index, row.line)), np.zeros(2))
        totals = _sums(columns[index].slice(position, 1))
        if any(
            total and math.isclose(each, total, rel_tol=1e-3)
            for each, total in zip(sums, totals, strict=True)
        ):
            return True
    return False


def _sums(column: RawColumn) -> Floats:
    """Under either decimal mark."""
    numerals = Numerals(column.text(), column.stored)
    return np.array([numerals.read(mark).cast(pl.Float64).sum() for mark in OTHER_MARK])
