"""What a model asks of the tables that it is sent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from app.tables.names import fold
from app.tables.table import ColumnFormat, TableFormat


@dataclass(frozen=True)
class Needs:
    trained: TableFormat
    wanted: Sequence[str]  # the columns to read, among the training file's
    levels: Mapping[str, Sequence[str]]  # the model's, for its category columns
    target: str | None = None  # the column that a file with no header may leave out

    @cached_property
    def specs(self) -> dict[str, ColumnFormat]:
        return {column.name: column for column in self.trained.columns}

    @property
    def header_rows(self) -> int:
        return self.trained.header_rows if self.trained.header else 0

    def may_read(self, name: str) -> bool:
        """Whether a file's column of this name could be a wanted one."""
        return fold(name) in self._folded

    @cached_property
    def _folded(self) -> set[str]:
        return {fold(name) for name in self.wanted}
