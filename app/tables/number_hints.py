"""Which columns of a delimited file to parse straight to numbers, never holding them as text.

The first rows give only a hint. The parser has the last word on each cell, and falls back to text.
"""

import re
from itertools import zip_longest

import polars as pl

from app.tables.blocks import NumberTypes
from app.tables.layout import Layout
from app.tables.marks import takes_points
from app.tables.names import positional_name
from app.tables.needs import Needs
from app.tables.numbers import is_plain_number, proves_decimal_point
from app.tables.options import ReadOptions
from app.tables.shape import HEAD_ROWS
from engine.data.cells import fold

_WHOLE = re.compile(r"(?:-?[0-9]*+,)*+")
_PLAIN = re.compile(r"[-+.0-9eE]*")


def upload_numbers(layout: Layout, width: int, options: ReadOptions) -> NumberTypes:
    """The columns whose first rows hold only numbers that no option or later cell can read otherwise."""
    typed = {fold(name) for name in options.column_types()}
    names = layout.names or [positional_name(index) for index in range(width)]
    if typed and not typed <= {fold(name) for name in names}:
        return {}  # a column is asked for by a name that it has yet to be given
    numbers: NumberTypes = {}
    for index, (name, cells) in enumerate(zip(names, _first_cells(layout), strict=False)):
        if not any(cells) or (typed and fold(name) in typed) or not _may_be_plain(cells):
            continue
        if _WHOLE.fullmatch(",".join((*cells, ""))):
            numbers[index] = pl.Int64
        elif options.decimal != "," and any(map(proves_decimal_point, cells)):
            numbers[index] = pl.Float64
    return numbers


def model_numbers(layout: Layout, delimiter: str | None, options: ReadOptions, needs: Needs) -> NumberTypes:
    """All of a model's number columns or none, since a doubt in one is settled by the text of the others."""
    if layout.names is None or options.decimal or options.missing or needs.trained.missing:
        return {}
    plain = {index for index, cells in enumerate(_first_cells(layout)) if _may_be_plain(cells)}
    positions = {name: index for index, name in reversed(list(enumerate(layout.names)))}
    numbers: NumberTypes = {}
    for name in needs.wanted:
        if needs.specs[name].type != "number":
            continue
        # An id keeps its spelling, and a repeat of the header must not pass for numbers.
        needs_text = needs.may_carry(name) or is_plain_number(name)
        if positions.get(name) not in plain or needs_text or not takes_points(name, delimiter, needs):
            return {}
        numbers[positions[name]] = pl.Float64
    return numbers


def _first_cells(layout: Layout) -> list[tuple[str, ...]]:
    """By column. The rest of the head may hold a footer."""
    return list(zip_longest(*(row.cells for row in layout.body[: HEAD_ROWS // 2]), fillvalue=""))


def _may_be_plain(cells: tuple[str, ...]) -> bool:
    return _PLAIN.fullmatch("".join(cells)) is not None
