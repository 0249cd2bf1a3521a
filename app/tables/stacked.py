"""Telling a second table above the header, which must not be lost, from an export's details."""

from itertools import groupby

from app.tables.shape import Kind, Row, kind_of
from engine.errors import InputError

_MOST_LIKE_DETAILS = 4


def refuse_table_in(above: list[Row], next_line: int) -> None:
    """Like rows of several values are data, unless they are a few labelled ones with no names over them.

    Those are details, as a statement's `Opening balance, 2024-01-01, 80.00` and its closing balance are.
    """
    named: set[int] = set()
    for kinds, group in groupby(above, _kinds):
        rows = [row for row in group if not _is_aside(row)]
        values = {index for index, kind in enumerate(kinds) if kind not in ("word", "blank")}
        if not values:
            named = {index for index, kind in enumerate(kinds) if kind == "word"}
        elif rows and rows[0].after_gap:
            named = set()
        are_details = 0 not in values and not values <= named and len(rows) <= _MOST_LIKE_DETAILS
        if len(rows) > 1 and len(values) > 1 and not are_details:
            raise InputError(
                "several_tables",
                f"Line {rows[0].line} holds data, but another table starts on line {next_line}. Send each "
                f"table alone, or pass skip_rows={next_line - 1} to read only the lower one.",
            )


def _is_aside(row: Row) -> bool:
    """A comment, a detail whose label has a colon, or the names of groups of columns."""
    first = row.cells[0]
    return not first or first.endswith(":") or first.startswith("# ")


def _kinds(row: Row) -> list[Kind]:
    return [kind_of(cell) for cell in row.cells]
