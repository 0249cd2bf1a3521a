"""CSV and its kin."""

import re
from collections import Counter
from itertools import islice

import polars as pl

from app.tables.blocks import BodyReader, NumberTypes
from app.tables.grid import assemble
from app.tables.layout import Layout, find_layout
from app.tables.names import fold, positional_name
from app.tables.needs import Needs
from app.tables.numbers import is_plain_number, proves_decimal_point
from app.tables.options import ReadOptions
from app.tables.raw import RawColumn, RawTable
from app.tables.records import NO_DELIMITER, declared_delimiter, find_delimiter, head_rows, skip_lines
from app.tables.shape import HEAD_ROWS
from app.tables.table import TableFormat


def read_delimited(data: bytes, options: ReadOptions, needs: Needs | None) -> RawTable:
    """`data` is UTF-8."""
    declared = declared_delimiter(data)
    start = skip_lines(data, max(options.skip_rows or 0, declared is not None))
    delimiter = options.delimiter or declared or find_delimiter(data, start)
    head = list(islice(head_rows(data, start, delimiter), HEAD_ROWS))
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
        return RawTable(TableFormat(format="csv"), [], [], 0)

    # A model's columns have their types already, and in a short file the sample may hold the footer.
    numbers = _number_columns(layout, width, options) if needs is None and len(head) == HEAD_ROWS else {}
    reader = BodyReader(data, delimiter, width, 0 if options.fill_short_rows else fewest, most, numbers)
    columns, lines = reader.read(start)
    is_split = width > 1 and delimiter != NO_DELIMITER
    table_format = TableFormat(format="csv", delimiter=delimiter if is_split else None)
    return assemble(
        [RawColumn(cells) for cells in columns], lines, layout, table_format, options, reader.ragged
    )


def _number_columns(layout: Layout, width: int, options: ReadOptions) -> NumberTypes:
    """The columns whose first rows hold only numbers that no option or later cell can read otherwise."""
    typed = {fold(name) for name in options.column_types()}
    names = layout.names or [positional_name(index) for index in range(width)]
    if not typed <= {fold(name) for name in names}:
        return {}  # a column is asked for by a name that it has yet to be given
    numbers: NumberTypes = {}
    for index, name in enumerate(names):
        rows = layout.body[: HEAD_ROWS // 2]
        cells = [row.cells[index] for row in rows if index < len(row.cells) and row.cells[index]]
        if not cells or fold(name) in typed:
            continue
        if all(re.fullmatch("-?[0-9]+", cell) for cell in cells):
            numbers[index] = pl.Int64
        elif (
            options.decimal != ","
            and all(map(is_plain_number, cells))
            and any(map(proves_decimal_point, cells))
        ):
            numbers[index] = pl.Float64
    return numbers
