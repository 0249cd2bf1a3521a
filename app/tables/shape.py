"""What the rows of a table look like, which tells them from titles, headers and notes."""

from collections import Counter
from collections.abc import Sequence
from statistics import median_high
from typing import Literal, NamedTuple

from app.tables.booleans import TRUTH
from app.tables.dates import looks_like_date
from app.tables.numbers import is_plain_number, looks_like_number
from engine.data.cells import NO_VALUE

HEAD_ROWS = 100  # a table must start within this many rows, not counting empty ones
_VOTING_ROWS = 15

Kind = Literal["number", "date", "boolean", "word", "blank"]


class Row(NamedTuple):
    line: int  # from 1
    cells: list[str]  # tidy
    after_gap: bool = False

    @property
    def filled(self) -> list[str]:
        return list(filter(None, self.cells))


def kind_of(cell: str) -> Kind:
    if is_plain_number(cell) or cell.isdigit():
        return "number"
    if not cell or cell.lower() in NO_VALUE:
        return "blank"
    if cell.lower() in TRUTH:
        return "boolean"
    return "date" if looks_like_date(cell) else "number" if looks_like_number(cell) else "word"


class Shape:
    """What the rows of a table look like: how full they are, and which columns are typed."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.fullness = median_high(len(row.filled) for row in rows[len(rows) // 3 :])
        self.width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
        full = [row for row in rows if 2 * len(row.filled) > self.fullness] or list(rows)
        self.voters = (full[1:] or full)[-_VOTING_ROWS:]
        self.kinds: dict[int, Kind] = {}
        for index in range(max(len(row.cells) for row in self.voters)):
            votes = Counter(map(kind_of, self.column(index)))
            words, _ = votes.pop("word", 0), votes.pop("blank", 0)
            if votes and max(votes.values()) >= words:
                self.kinds[index] = votes.most_common(1)[0][0]

    def column(self, index: int) -> list[str]:
        return [row.cells[index] for row in self.voters if index < len(row.cells)]

    def typed_cells(self, row: Row) -> tuple[list[int], list[int]]:
        """The typed columns in which the row has a value of that type, and those where it has another."""
        kinds = {index: kind_of(row.cells[index]) for index in self.kinds if index < len(row.cells)}
        fitting = [index for index, kind in kinds.items() if kind == self.kinds[index]]
        return fitting, [index for index, kind in kinds.items() if kind not in ("blank", self.kinds[index])]

    def has_cell_in_typed_column(self, row: Row) -> bool:
        return any(row.cells[index] for index in self.kinds if index < len(row.cells))

    def is_title(self, row: Row) -> bool:
        count = len(row.filled)
        if count >= self.fullness or (self.typed_cells(row)[0] and not row.cells[0].endswith(":")):
            return False
        is_phrase = count == 1 and bool(row.cells[0]) and (" " in row.cells[0] or self.fullness > 2)
        return is_phrase or len(row.cells) < self.width or 2 * count < self.fullness
