"""What a column shows over the whole of a file that is read in blocks.

A cell such as 1,234 or 01/02/2024 is read by what the other cells of its column show, wherever they are.
"""

from collections import Counter
from collections.abc import Callable, Iterable

from app.tables.conversion import Column

Measure = Callable[[Column], int]


class Survey:
    """Each measure costs one more pass over the file, and is taken only if a cell depends on it."""

    def __init__(self, columns_like: Callable[[Column], Iterable[Column]] = lambda column: [column]) -> None:
        """`columns_like` gives every block of every text column that the model reads as this one's type."""
        self._columns_like = columns_like
        self._totals: dict[Measure, Counter[str]] = {}
        self.guessed: set[str] = set()  # the columns whose guessed decimal mark has been told of

    def total(self, measure: Measure, column: Column) -> int:
        if column.table.is_whole:
            return measure(column)
        if measure not in self._totals:
            totals = self._totals[measure] = Counter()
            for each in self._columns_like(column):
                totals[each.name] += measure(each)
        return self._totals[measure][column.name]


def has_point(column: Column) -> int:
    return column.text.str.contains(".", literal=True).any()


def has_doubtful_number(column: Column) -> int:
    return column.numerals.is_marked and column.numerals.doubtful.any()


def lead_of_point(column: Column) -> int:
    """Above zero for a decimal point, and below for a comma."""
    return {".": 1, ",": -1, None: 0}[column.numerals.evident_mark] * len(column.text)


def lead_of_day(column: Column) -> int:
    """Above zero for the day first, and below for the month."""
    return {"day_first": 1, "month_first": -1, None: 0}[column.dates.evident_order] * len(column.text)
