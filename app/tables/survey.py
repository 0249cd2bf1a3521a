"""What a column shows over the whole of a file that is read in blocks.

A cell such as 1,234 or 01/02/2024 is settled or refused by what the other cells show, wherever they are.
"""

from collections import Counter
from collections.abc import Callable, Iterable

from app.tables.conversion import Column
from app.tables.marks import Marks

Measure = Callable[[Column], int]


class Survey:
    """Each measure costs one more pass over the file, and is taken only if a cell depends on it."""

    def __init__(self, columns_like: Callable[[Column], Iterable[Column]] = lambda column: [column]) -> None:
        """`columns_like` gives every block of every text column that the model reads as this one's type."""
        self.columns_like = columns_like
        self.marks: dict[str, Marks] | None = None  # once they are settled
        self._totals: dict[Measure, Counter[str]] = {}
        self.guessed: set[str] = set()  # the columns whose guessed decimal mark has been told of

    def total(self, measure: Measure, column: Column) -> int:
        if column.table.is_whole:
            return measure(column)
        if measure not in self._totals:
            totals = self._totals[measure] = Counter()
            for each in self.columns_like(column):
                totals[each.name] += measure(each)
        return self._totals[measure][column.name]


def shows_mark(column: Column) -> int:
    return column.numerals.evident_mark is not None


def lead_of_day(column: Column) -> int:
    """Above zero for the day first, and below for the month."""
    return {"day_first": 1, "month_first": -1, None: 0}[column.dates.evident_order] * len(column.text)
