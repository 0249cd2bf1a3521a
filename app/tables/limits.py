"""How large a table may be. Each check comes before the memory is spent."""

from functools import reduce
from operator import iadd

from app.settings import process_settings
from engine.errors import InputError

BYTES_A_CELL = 8
_BYTES_A_GIVEN_CELL = 32  # a key and its value, once parsed
_MOST_GROWTH = 64
_FREE_SHARE = 128  # a table under this share of the unpacked limit may grow by any factor


def check_unpacked(n_bytes: int) -> None:
    if n_bytes > (most := process_settings().max_unpacked_mb) * 2**20:
        raise _refusal("unpacked", f"Unpacked, the data takes more than {most:,} MB.", "UNPACKED_MB")


def check_growth(n_bytes: int, n_content: int, cause: str) -> None:
    """For what a file states once or leaves out, and memory holds for every cell."""
    if n_bytes > max(_MOST_GROWTH * n_content, process_settings().max_unpacked_mb * 2**20 // _FREE_SHARE):
        problem = f"The table would take {n_bytes / 2**20:,.0f} MB, far more than the file holds: {cause}."
        raise _refusal("unpacked", problem, "UNPACKED_MB")
    check_unpacked(n_bytes)


def check_rows(n_rows: int) -> None:
    if n_rows > (most := process_settings().max_rows):
        raise _refusal("rows", f"The table has more than {most:,} rows.", "ROWS")


def check_columns(n_columns: int) -> None:
    if n_columns > (most := process_settings().max_columns):
        raise _refusal("columns", f"The table has more than {most:,} columns.", "COLUMNS")


def check_cells(n_rows: int, n_columns: int) -> None:
    """For a table held whole, where even the cells that a file leaves out take room."""
    check_unpacked(n_rows * n_columns * BYTES_A_CELL)


def check_left_out(n_cells: int, n_given: int) -> None:
    """For rows that give only some of a table's cells, as JSON objects and short lines do."""
    cause = "its rows leave out nearly all their cells"
    check_growth(n_cells * BYTES_A_CELL, n_given * _BYTES_A_GIVEN_CELL, cause)


def most_rows(n_columns: int) -> int:
    """The most that pass `check_rows` and `check_cells`."""
    return min(
        process_settings().max_rows, process_settings().max_unpacked_mb * 2**20 // (n_columns * BYTES_A_CELL)
    )


def check_depth(depth: int) -> None:
    if depth > (most := process_settings().max_json_depth):
        raise _refusal("nesting", f"The JSON is nested more than {most:,} levels deep.", "JSON_DEPTH")


def check_nesting(document: object) -> None:
    """For parsed JSON. The parser has a bound of its own, far past what recursive code can take."""
    level, depth = [document], 0
    while not {list, dict}.isdisjoint(map(type, level)):
        check_depth(depth := depth + 1)
        inner = (
            each.values() if isinstance(each, dict) else each for each in level if type(each) in (list, dict)
        )
        level = reduce(iadd, inner, [])


def _refusal(what: str, problem: str, variable: str) -> InputError:
    return InputError(f"too_large_{what}", f"{problem} Send less, or raise NAMU_MAX_{variable}.")
