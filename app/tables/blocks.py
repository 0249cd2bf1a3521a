"""The body of a delimited file, parsed a block at a time.

Polars parses every block that it provably reads right. It pads short rows in silence and takes no stray
quotes, so the few lines around anything untidy go to the slower record reader, which also knows their place.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from app.tables.grid import RaggedRow, Stretch
from app.tables.limits import BYTES_A_CELL, check_cells, check_left_out, check_rows
from app.tables.numbers import plain_numbers
from app.tables.raw import RawColumn
from app.tables.records import Position, records
from app.tables.shape import HEAD_ROWS

LARGEST_BLOCK = 1 << 23
SMALLEST_BLOCK = 1 << 15
_CACHED_BYTES = 1 << 18
_LINE_END = re.compile(rb"\r*\n|\r")

NumberTypes = dict[int, type[pl.Int64] | type[pl.Float64]]


@dataclass
class _Block:
    start: Position
    end: Position
    columns: list[pl.Series]
    lines: pl.Series
    is_tidy: bool


@dataclass
class BodyReader:
    data: bytes
    delimiter: str
    width: int  # the cells in a usual row
    fewest: int  # a row with fewer cells is ragged
    most: int  # and so is one with a value beyond this many
    numbers: NumberTypes  # the columns that have held only plain numbers so far; one dict serves a whole file
    all_or_none: bool = False  # whether to give up on every one of them together
    ragged: list[RaggedRow] = field(default_factory=list)
    blank_lines: list[range] = field(default_factory=list)
    _n_padded: int = 0

    def read(self, start: Position, stop: int) -> tuple[Stretch, Position]:
        """The rows from `start` to the first that ends past `stop`, and that end.

        A column is numbers if every cell is a plain one, and else text.
        """
        blocks = []
        size, n_rows = LARGEST_BLOCK, 0
        while start.offset < stop:
            end = self._line_end(min(start.offset + size, stop))
            is_tiny = len(self.data) < SMALLEST_BLOCK  # not worth Polars' start-up
            block = None if is_tiny else self._read_tidy(start, end, self.numbers)
            if block is None and size > SMALLEST_BLOCK and not is_tiny:
                size //= 4
                continue
            size = min(2 * size, LARGEST_BLOCK) if block else size
            block = block or self._read_untidy(start, end)
            self._convert_numbers(block)
            blocks.append(block)
            start, n_rows = block.end, n_rows + len(block.lines)
            check_rows(n_rows - HEAD_ROWS)  # a footer is not counted
            check_cells(n_rows, self.width)
        for block in blocks:
            self._restore_text(block)
        no_cells, no_lines = [pl.Series("", [], pl.String)], [pl.Series("", [], pl.Int64)]
        columns = [
            RawColumn(pl.concat([block.columns[i] for block in blocks] or no_cells).alias(""))
            for i in range(self.width)
        ]
        lines = pl.concat([block.lines for block in blocks] or no_lines)
        return Stretch(columns, lines, self.ragged, self.blank_lines), start

    def _line_end(self, offset: int) -> int:
        match = _LINE_END.search(self.data, offset)
        return match.end() if match else len(self.data)

    def _read_tidy(self, start: Position, end: int, numbers: NumberTypes) -> _Block | None:
        """The block as Polars reads it, or None if that might be wrong."""
        if self.delimiter == " ":
            return None
        has_quotes = self.data.find(b'"', start.offset, end) >= 0
        if has_quotes:
            end = self._past_quoted_cell(start.offset, end)
        body = np.frombuffer(self.data, np.uint8, end - start.offset, start.offset)
        line_end = "\n" if self.data.find(b"\n", start.offset, end) >= 0 else "\r"
        has_returns = line_end == "\n" and self.data.find(b"\r", start.offset, end) >= 0
        if has_returns and _has_lone_return(body):
            return None
        if has_quotes and self._has_space_before_quote(body):
            return None
        n_lines = _count(body, line_end) + int(body[-1] != ord(line_end))
        if n_lines * self.width > (4 if has_quotes else 1) * len(body) + 1:
            return None  # too few bytes for full rows, and Polars would pad each line
        # Only text shows whether a whole number is zero-padded, so those are converted afterwards.
        floats = {index for index, dtype in numbers.items() if dtype == pl.Float64}
        frame = self._parse(start.offset, end, line_end, floats)
        if frame is None and floats:
            frame = self._parse(start.offset, end, line_end, set())
        if frame is None:
            return None

        columns = frame.get_columns()
        quoted = [column for column in columns if has_quotes and column.dtype == pl.String]
        lines = np.arange(start.line, start.line + frame.height + 1)  # of each row, and of the next block
        if n_lines != frame.height:
            for column in quoted:
                breaks = column.str.count_matches(line_end, literal=True).fill_null(0)
                lines[1:] += breaks.to_numpy().cumsum(dtype=np.int64)
        if lines[-1] != start.line + n_lines or any(column.count() for column in columns[self.most :]):
            return None
        if columns[-1].has_nulls():  # perhaps the padding of a short row
            inside = sum(column.str.count_matches(self.delimiter, literal=True).sum() for column in quoted)
            if _count(body, self.delimiter) - inside != frame.height * (self.width - 1):
                return None
        return _Block(
            start, Position(end, start.line + n_lines), columns, pl.Series("", lines[:-1]), is_tidy=True
        )

    def _past_quoted_cell(self, start: int, end: int) -> int:
        """Move a block's end out of a cell that spans lines."""
        quotes = _count(np.frombuffer(self.data, np.uint8, end - start, start), '"')
        further = end
        while quotes % 2 and further < min(len(self.data), end + SMALLEST_BLOCK):
            line_start, further = further, self._line_end(further)
            quotes += self.data.count(b'"', line_start, further)
        return end if quotes % 2 else further

    def _has_space_before_quote(self, body: np.ndarray) -> bool:
        """Polars keeps the quotes of `1, "a"` as part of the value."""
        spaces = np.flatnonzero((body[1:-1] == ord(" ")) & (body[2:] == ord('"')))
        return bool(np.isin(body[spaces], list(f"{self.delimiter} \n".encode())).any())

    def _parse(self, start: int, end: int, line_end: str, floats: set[int]) -> pl.DataFrame | None:
        number, text = pl.Float64(), pl.String()
        schema = {f"c{index}": number if index in floats else text for index in range(self.width)}
        # A header of ours fixes the width, and keeps Polars from taking the first bytes for compression.
        header = (self.delimiter.join(schema) + line_end).encode()
        source = b"".join((header, memoryview(self.data)[start:end]))
        try:
            return pl.read_csv(source, schema=schema, separator=self.delimiter, eol_char=line_end)
        except pl.exceptions.PolarsError:
            return None

    def _read_untidy(self, start: Position, end: int) -> _Block:
        rows: list[Sequence[str | None]] = []
        lines, padding = [], [None] * self.width
        for record in records(self.data, start, self.delimiter):
            cells = record.cells
            is_short = len(cells) < self.fewest and any(cell.strip() for cell in cells)
            if is_short or any(cell.strip() for cell in cells[self.most :]):
                self.ragged.append(RaggedRow(record.start.line, cells))
            spanned = range(record.start.line, record.end.line)
            if self.width > 1 and len(cells) < 2 and not "".join(cells).strip():
                self.blank_lines.append(spanned)
            elif cells:
                if len(cells) < self.width:
                    self._n_padded += self.width - len(cells)
                    check_left_out(self._n_padded, record.end.offset // BYTES_A_CELL)
                rows.append(cells if len(cells) == self.width else [*cells, *padding][: self.width])
                lines.append(record.start.line)
            else:  # a blank line is all that a lone column can write for a missing value
                check_rows(len(spanned) - HEAD_ROWS)
                rows += [padding] * len(spanned)
                lines += spanned
            if record.end.offset >= end:
                break
        by_column = zip(*rows, strict=True) if rows else [()] * self.width
        columns = [pl.Series("", each, pl.String) for each in by_column]
        return _Block(start, record.end, columns, pl.Series("", lines, pl.Int64), is_tidy=False)

    def _convert_numbers(self, block: _Block) -> None:
        """Turn the block's plain numbers into values, and give up on any column that holds anything else."""
        converted = {}
        for index, dtype in list(self.numbers.items()):
            if (values := plain_numbers(block.columns[index], dtype)) is not None:
                converted[index] = values
            elif self.all_or_none:
                self.numbers.clear()
                return
            else:
                del self.numbers[index]
        block.columns = [converted.get(index, cells) for index, cells in enumerate(block.columns)]

    def _restore_text(self, block: _Block) -> None:
        """Read again the columns that were given up on after this block, so that no spelling is lost."""
        stale = [
            i for i, cells in enumerate(block.columns) if i not in self.numbers and cells.dtype != pl.String
        ]
        if stale:
            reader = replace(self, ragged=[], blank_lines=[], _n_padded=0)  # these are counted already
            again = reader._read_tidy(block.start, block.end.offset, {}) if block.is_tidy else None
            again = again or reader._read_untidy(block.start, block.end.offset)
            for index in stale:
                block.columns[index] = again.columns[index]


def _count(body: np.ndarray, char: str) -> int:
    """Unlike bytes.count, this lets go of the GIL."""
    return sum(int(np.count_nonzero(piece[:_CACHED_BYTES] == ord(char))) for piece in _pieces(body))


def _has_lone_return(body: np.ndarray) -> bool:
    lone = ((piece[:-1] == ord("\r")) & (piece[1:] != ord("\n")) for piece in _pieces(body))
    return body[-1] == ord("\r") or any(mask.any() for mask in lone)


def _pieces(body: np.ndarray) -> Iterator[np.ndarray]:
    """So short that a mask of one stays in the cache. Each ends with the first byte of the next."""
    return (body[start : start + _CACHED_BYTES + 1] for start in range(0, len(body), _CACHED_BYTES))
