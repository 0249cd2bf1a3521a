"""What a model asks of the tables that it is sent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from app.tables.table import ColumnFormat, TableFormat
from engine.data.cells import fold


@dataclass(frozen=True)
class Needs:
    trained: TableFormat
    wanted: Sequence[str]  # the columns to read, among the training file's
    levels: Mapping[str, Sequence[str]]  # the model's, for its category columns
    target: str | None = None  # the column that a file with no header may leave out
    id_column: str | None = None  # carried through untouched

    @cached_property
    def specs(self) -> dict[str, ColumnFormat]:
        return {column.name: column for column in self.trained.columns}

    @property
    def header_rows(self) -> int:
        return self.trained.header_rows if self.trained.header else 0

    def may_read(self, names: Sequence[str]) -> list[bool]:
        """For each of a file's columns, whether it could be a wanted one."""
        wanted = set(self.wanted)
        absent = {fold(name) for name in wanted.difference(names)}
        return [name in wanted or (bool(absent) and fold(name) in absent) for name in names]

    def may_carry(self, name: str) -> bool:
        """Whether it could be the id column."""
        return self.id_column is not None and fold(name) == fold(self.id_column)
