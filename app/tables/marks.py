"""The decimal mark of a cell such as 1.234 or 1,234 in a table that is sent to a model.

Such a cell has the same value in every batch. Other cells may settle one that would be refused alone, or get
one refused by showing the other mark, but they never change its value.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from app.tables.conversion import Column
from app.tables.needs import Needs
from app.tables.numbers import OTHER_MARK
from app.tables.table import DecimalMark
from engine.errors import InputError, quoted

# The decimal mark, by the sign that a doubtful cell holds. A sign is absent if such a cell is refused.
Marks = dict[DecimalMark, DecimalMark]


def trained_mark(name: str, delimiter: str | None, needs: Needs) -> DecimalMark | None:
    """The training file's mark holds only for a file with the same separator."""
    trained = needs.trained
    if delimiter is None or delimiter != trained.delimiter:
        return None
    had_mark = trained.decimal == "," or any(each.decimal for each in trained.columns)  # 7 shows none
    return needs.specs[name].decimal or trained.decimal if had_mark else None


def _marks_alone(name: str, delimiter: str | None, needs: Needs) -> Marks:
    """How a doubtful cell is read when no other cell shows a mark."""
    if mark := trained_mark(name, delimiter, needs):
        # Quoted decimal commas in training do not turn the 1.234 of a plain CSV into 1234.
        is_plain = delimiter == mark and not needs.specs[name].thousands
        return {".": "." if is_plain else mark, ",": mark}
    return {",": ","} if delimiter == ";" else {".": ".", ",": "."}


def takes_points(name: str, delimiter: str | None, needs: Needs) -> bool:
    """Whether a column of nothing but plain numbers, such as 1.234, is read as it stands."""
    return _marks_alone(name, delimiter, needs).get(".") == "."


def doubtful_with(sign: DecimalMark, column: Column) -> pl.Series:
    return column.numerals.doubtful & column.numerals.holds(sign)


@dataclass
class _Evidence:
    alone: Marks = field(default_factory=dict)
    heeds_others: bool = False
    shown: set[DecimalMark] = field(default_factory=set)
    doubts: dict[DecimalMark, InputError] = field(default_factory=dict)  # the first cell with each sign


def settle_marks(columns: Iterable[Column], needs: Needs) -> dict[str, Marks]:
    """By name, from every block of a file's number columns. Refuses the cells that stay in doubt."""
    found: dict[str, _Evidence] = defaultdict(_Evidence)
    for column in columns:
        evidence, delimiter = found[column.name], column.table.format.delimiter
        evidence.alone = _marks_alone(column.name, delimiter, needs)
        evidence.heeds_others = delimiter != "," and not trained_mark(column.name, delimiter, needs)
        if not column.numerals.is_marked:
            continue
        evidence.shown.update(filter(column.numerals.shows, OTHER_MARK))
        for sign in OTHER_MARK:
            if sign not in evidence.doubts and (cells := doubtful_with(sign, column)).any():
                problem = (
                    f"may have {quoted(sign)} as its decimal mark or between thousands, and the table's "
                    "other numbers leave that in doubt. Pass decimal=. or decimal=,"
                )
                evidence.doubts[sign] = column.refusal(cells, problem, "ambiguous_number")
    habits = {mark for evidence in found.values() for mark in evidence.shown}
    return {name: _settled(evidence, habits) for name, evidence in found.items()}


def _settled(evidence: _Evidence, habits: set[DecimalMark]) -> Marks:
    marks: Marks = {}
    for sign, refusal in evidence.doubts.items():
        if alone := evidence.alone.get(sign):
            candidates = {alone} | (evidence.shown or (habits if evidence.heeds_others else set()))
        else:  # the rest of its own row could settle it, so no column may disagree
            candidates = habits
        if len(candidates) != 1:
            raise refusal
        [marks[sign]] = candidates
    return marks
