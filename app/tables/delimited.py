"""CSV and its kin."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import IO, NamedTuple

from app.tables.blocks import BodyReader, NumberTypes
from app.tables.grid import Grid, Stretch
from app.tables.layout import find_layout
from app.tables.limits import check_columns
from app.tables.needs import Needs
from app.tables.number_hints import model_numbers, upload_numbers
from app.tables.options import ReadOptions
from app.tables.raw import Blocks, RawTable
from app.tables.records import (
    NO_DELIMITER,
    Position,
    Record,
    declared_delimiter,
    find_delimiter,
    head_rows,
    skip_lines,
)
from app.tables.shape import HEAD_ROWS, Row
from app.tables.table import TableFormat
from app.tables.windows import read_window


class _Head(NamedTuple):
    data: bytes
    is_whole: bool
    start: Position
    delimiter: str
    rows: list[tuple[Row, Record]]


def read_delimited(
    file: IO[bytes], options: ReadOptions, needs: Needs | None, block_bytes: int | None
) -> Blocks:
    """The file is UTF-8 from where it stands. With no `block_bytes` it is read as one block."""
    origin = file.tell()
    data, is_whole, start, delimiter, head = read_window(file, origin, block_bytes, partial(_head, options))
    layout = find_layout([row for row, _ in head], options, needs)
    if n_above := len(head) - len(layout.body):
        start = head[n_above - 1][1].end

    widths = Counter(len(row.cells) for row in layout.body)
    width = fewest = most = widths.most_common(1)[0][0] if widths else 0
    if layout.names is not None:
        most = len(layout.names)
        fewest = max((index + 1 for index, name in enumerate(layout.names) if name), default=0)
        width = max(width, most)
    if not width:
        return [RawTable(TableFormat(format="csv"), [], [], 0)].__iter__

    is_split = width > 1 and delimiter != NO_DELIMITER
    table_format = TableFormat(format="csv", delimiter=delimiter if is_split else None)
    numbers: NumberTypes = {}
    # In a shorter file the first rows may hold the footer. In a lone column only text tells "", which is
    # a row, from a blank line.
    if len(head) == HEAD_ROWS and width > 1:
        if needs is None:
            numbers = upload_numbers(layout, width, options)
        else:
            numbers = model_numbers(layout, table_format.delimiter, options, needs)
    fewest = 0 if options.fill_short_rows else fewest

    def body(text: bytes) -> BodyReader:
        return BodyReader(text, delimiter, width, fewest, most, numbers, all_or_none=needs is not None)

    stretches: Callable[[], Iterator[Stretch]]
    if is_whole:
        stretches = [body(data).read(start, len(data))[0]].__iter__
    else:
        stretches = partial(_stretches, file, Position(origin + start.offset, start.line), block_bytes, body)
    return Grid(stretches, layout, table_format, options, is_for_model=needs is not None).blocks


def _head(options: ReadOptions, data: bytes, is_whole: bool) -> _Head | None:
    declared = declared_delimiter(data)
    start = skip_lines(data, max(options.skip_rows or 0, declared is not None))
    delimiter = options.delimiter or declared or find_delimiter(data, start)
    rows = []
    for row, record in islice(head_rows(data, start, delimiter), HEAD_ROWS):
        check_columns(len(row.cells))
        rows.append((row, record))
    is_complete = is_whole or (len(rows) == HEAD_ROWS and rows[-1][1].end.offset < len(data))
    return _Head(data, is_whole, start, delimiter, rows) if is_complete else None


def _stretches(
    file: IO[bytes], start: Position, block_bytes: int | None, body: Callable[[bytes], BodyReader]
) -> Iterator[Stretch]:
    def parse(data: bytes, is_last: bool) -> tuple[Stretch, Position] | None:
        # The last eighth is left for the row that lies across the stop to end in.
        stretch, end = body(data).read(Position(0, start.line), len(data) if is_last else len(data) * 7 // 8)
        return (stretch._replace(is_last=is_last), end) if is_last or 0 < end.offset < len(data) else None

    while True:
        stretch, end = read_window(file, start.offset, block_bytes, parse)
        yield stretch
        if stretch.is_last:
            return
        start = Position(start.offset + end.offset, end.line)
