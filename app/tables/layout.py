"""Where a table starts in a text file or a sheet, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from app.tables.needs import Needs
from app.tables.numbers import looks_like_number
from app.tables.options import ReadOptions
from app.tables.shape import Row, Shape, kind_of
from app.tables.stacked import refuse_table_in
from engine.data.cells import NO_VALUE, fold
from engine.errors import Notice, listed, quoted
from engine.explain.spelling import counted

_TALLEST_HEADER = 4
_UNLIKELY_RUN = 6  # so many numbers in equal steps are no row of data
_NO_SCORE = (False, 0, 0, 0)
_RULE_OR_SIGN = re.compile(r"[-=+:_]+|[$€£¥₩%]")  # in a row of units, a dash stands for none
_UNIT = re.compile(r"[(\[].*[)\]]")


@dataclass(frozen=True)
class Layout:
    names: list[str] | None  # as written; None without a header
    skip_rows: int
    header_rows: int
    body: list[Row]  # the first rows of data
    notices: list[Notice]


def find_layout(rows: list[Row], options: ReadOptions, needs: Needs | None = None) -> Layout:
    """`rows` are the first that are not empty, below any that `options` skip."""
    if not rows:
        return Layout([], options.skip_rows or 0, 0, [], [])
    start, names_at, end = _find_header(rows, options, needs)
    if options.skip_rows is None and options.header_rows is None:
        refuse_table_in(rows[:names_at], rows[names_at].line)
    notices = []
    if start:
        message = (
            f"Passed over {counted(start, 'row')} above the table, from {quoted(' '.join(rows[0].filled))}. "
            "If the table starts elsewhere, pass skip_rows=."
        )
        notices.append(Notice("rows_skipped", message))
    names = None if start == end else _names(rows[start:end], names_at - start)
    if names is None and options.header is None and needs is None:
        message = (
            f"Line {rows[start].line} looks like data, so the columns are named column_1, column_2, … "
            "If it is a header, pass header=true."
        )
        notices.append(Notice("no_header", message))
    if names and options.header is None and needs is None and _may_be_data(rows[names_at], rows[end:]):
        message = (
            f"Line {rows[names_at].line} is read as the header, though it holds numbers: {listed(names, 4)}. "
            "If it is data, pass header=false."
        )
        notices.append(Notice("numbers_as_names", message))
    if names and end - start > 1 and options.header_rows is None:
        message = (
            f"Lines {rows[start].line} to {rows[end - 1].line} were read as one header, with the names "
            f"{listed(names, 4)}. If that is wrong, pass skip_rows= and header_rows=."
        )
        notices.append(Notice("header_rows", message))
    if names and needs and options.header_rows is None and any(map(_holds_only_dashes, rows[end : end + 1])):
        message = (
            f"Line {rows[end].line} holds only dashes, and is answered as a row. "
            f"If it is part of the header, pass header_rows={end - start + 1}."
        )
        notices.append(Notice("dashes_as_row", message))
    return Layout(names, rows[start].line - 1, end - start, rows[end:], notices)


def _find_header(rows: list[Row], options: ReadOptions, needs: Needs | None) -> tuple[int, int, int]:
    """Indexes of the table's first row, of the row with the names, and of the first row of data."""
    names_at = None
    if needs and needs.header_rows <= 1 and options.header is not False:
        names_at = _row_naming(rows, needs.specs)
    if names_at == 0 and options.header_rows is None and not any(map(_holds_only_signs, rows[1:2])):
        return 0, 0, 1  # the usual request, at little cost

    shape = Shape(rows)
    fixed_start = options.skip_rows is not None
    may_have_header = options.header is not False and (needs is None or needs.header_rows > 0)
    if names_at is None and may_have_header:
        names_at = _row_of_names(rows, shape)
    if names_at is None:
        start = 0 if fixed_start else next((i for i, row in enumerate(rows) if not shape.is_title(row)), 0)
        header = True if options.header is None and options.header_rows else options.header
        if header is None:
            header = may_have_header and not _is_data(rows, start, shape)
        if not header:
            return start, start, start
        names_at = start

    start = names_at
    while start and not rows[start].after_gap and _is_group_row(rows[start - 1], shape):
        start -= 1
    if fixed_start:
        start = 0
    if options.header_rows is not None:
        end = min(start + options.header_rows, len(rows))
        return start, min(names_at, end - 1), end
    if fixed_start and options.header:
        return 0, 0, 1
    end = names_at + 1
    last = min(len(rows) - 1, start + _TALLEST_HEADER)
    while end < last and _continues_header(rows[end], rows[end - 1], shape):
        end += 1
    return start, names_at, end


def _row_naming(rows: list[Row], names: Collection[str]) -> int | None:
    """The first row that holds the most of the names."""
    folded = {fold(name) for name in names}
    best, most = None, 0
    for index, row in enumerate(rows):
        count = len(folded.intersection(map(fold, row.cells)))
        if count > most:
            best, most = index, count
        if 2 * count > len(folded):
            break
    return best


def _row_of_names(rows: list[Row], shape: Shape) -> int | None:
    """Among the rows above the first of data, the one that best names the typed columns."""
    best, best_score, block = None, _NO_SCORE, 0
    full_rows, is_settled = 0, False
    for index, row in enumerate(rows):
        block += row.after_gap
        fitting, words = shape.typed_cells(row)
        if _are_number_names(row, fitting, shape, is_first=index == 0):
            fitting, words = [], words + fitting
        is_detail = bool(fitting) and _is_export_detail(rows, index, shape)
        if (fitting and not words and not is_detail) or full_rows > _TALLEST_HEADER:
            break
        if is_detail and len(row.filled) > shape.width and not _is_remark(row, shape):
            best_score = _NO_SCORE  # the names so far were those of these details
        if best is not None and row.cells == rows[best].cells:
            continue  # files joined end to end
        # Below a row that names every column, words are slips in the data, unless they start afresh.
        may_lead = not is_settled or (row.after_gap and not fitting)
        score = (not _is_remark(row, shape), len(words), len(set(row.filled)), block)
        if words and may_lead and score > best_score and not (len(row.filled) == 1 and shape.is_title(row)):
            best, best_score = index, score
        if _is_remark(row, shape):
            continue
        full_rows += len(row.filled) >= max(shape.fullness, 3)
        is_settled |= len(set(row.filled)) >= max(shape.fullness, shape.width - 1) and bool(
            words or not fitting
        )
    return best


def _is_remark(row: Row, shape: Shape) -> bool:
    """A comment or a labelled detail, which is the header only for want of a better one."""
    is_comment = row.cells[0].startswith("# ") and len(row.cells) != shape.width
    return is_comment or (row.cells[0].endswith(":") and len(row.filled) <= 2)


def _is_export_detail(rows: list[Row], index: int, shape: Shape) -> bool:
    """Whether a row such as `Exported, 2024-01-31` only looks like data, there being a header below it."""
    if _is_remark(rows[index], shape):
        return True
    for row in rows[index : index + 20]:
        fitting, words = shape.typed_cells(row)
        is_table_row = len(row.filled) > 2 and len(row.cells) == shape.width
        if is_table_row or (words and not fitting and (row.after_gap or len(row.filled) > 2)):
            return len(words) > len(fitting) or _are_number_names(row, fitting, shape, is_first=False)
    return False


def _are_number_names(row: Row, fitting: list[int], shape: Shape, *, is_first: bool) -> bool:
    """Whether the row's numbers are names: years over columns that are not years, or a count of them."""
    cells = [row.cells[index] for index in fitting]
    if not cells:
        return False
    if is_first and _counts_columns(row, fitting, shape):
        return True
    if not all(map(_is_year, cells)) or (len(cells) == 1 and not is_first):
        return False
    below = [cell for index in fitting[:5] for cell in shape.column(index) if cell]
    steps = [int(later) - int(earlier) for earlier, later in pairwise(cells)]
    in_order = all(0 <= step <= 10 for step in steps) or all(-10 <= step <= 0 for step in steps)
    return in_order and 2 * sum(map(_is_year, below)) < len(below) - 1


def _counts_columns(row: Row, fitting: list[int], shape: Shape) -> bool:
    """Whether the numbers rise in equal steps, as 0, 1, 2 or 400, 410, 420 do, and data hardly would."""
    cells = [row.cells[index] for index in fitting]
    if not all(re.fullmatch("[0-9]{1,9}", cell) for cell in cells):
        return False
    steps = {int(later) - int(earlier) for earlier, later in pairwise(cells)}
    if len(steps) != 1 or min(steps) < 1:
        return False
    if _shares_a_level(row, shape):
        return False
    from_zero = cells[:2] == ["0", "1"]
    if len(cells) >= (3 if from_zero else _UNLIKELY_RUN):
        return True
    over_fractions = not any(cell.lstrip("-").isdigit() for index in fitting for cell in shape.column(index))
    return over_fractions and (from_zero or len(cells) > 2)


def _shares_a_level(row: Row, shape: Shape) -> bool:
    """Whether the row has a word that the same text column holds further down, as only data would."""
    return any(
        other.line > row.line and other.cells != row.cells and other.cells[index : index + 1] == [cell]
        for index, cell in enumerate(row.cells)
        if index not in shape.kinds and kind_of(cell) == "word"
        for other in shape.voters
    )


def _may_be_data(header: Row, body: list[Row]) -> bool:
    """Whether a header has numbers other than years, and no word over a column of numbers."""
    below = zip(header.cells, body[0].cells if body else [], strict=False)
    names = [name for name, cell in below if name and looks_like_number(cell)]
    return bool(names) and all(map(looks_like_number, names)) and not all(map(_is_year, names))


def _is_year(cell: str) -> bool:
    return re.fullmatch("(?:18|19|20|21)[0-9]{2}", cell) is not None


def _is_data(rows: list[Row], index: int, shape: Shape) -> bool:
    """Whether the first row of a table, which names no typed column, is data."""
    row = rows[index]
    if shape.has_cell_in_typed_column(row):
        return True
    below = [other.cells for other in rows[index + 1 :] if other.cells != row.cells]
    recurring = sum(
        any(cells[column : column + 1] == [cell] for cells in below)
        for column, cell in enumerate(row.cells)
        if cell
    )
    return 2 * recurring > len(row.filled) or (recurring > 0 and bool(shape.kinds))


def _is_group_row(row: Row, shape: Shape) -> bool:
    """Whether the row above the names groups them, rather than being a title or an export's details."""
    return any(row.cells[2:]) and not _is_remark(row, shape)


def _is_units(row: Row) -> bool:
    units = [cell for cell in row.filled if not _RULE_OR_SIGN.fullmatch(cell)]
    return bool(units) and all(_UNIT.fullmatch(cell) and not looks_like_number(cell) for cell in units)


def _holds_only_dashes(row: Row) -> bool:
    return len(row.filled) > 1 and not any(cell.strip("-\u2013\u2014") for cell in row.filled)


def _holds_only_signs(row: Row) -> bool:
    """Whether a row is units or a rule. Dashes alone are a row of missing values."""
    return _is_units(row) or (all(map(_RULE_OR_SIGN.fullmatch, row.filled)) and not {*row.filled} <= NO_VALUE)


def _continues_header(row: Row, above: Row, shape: Shape) -> bool:
    fitting, words = shape.typed_cells(row)
    if all(_RULE_OR_SIGN.fullmatch(cell) for cell in row.filled):
        # Among text, + and - are levels.
        is_rule = all(len(cell) > 1 for cell in row.filled)
        return len(row.filled) > 1 and (is_rule or shape.has_cell_in_typed_column(row))
    if fitting or not words or _shares_a_level(row, shape):
        return False
    repeats_above = all(
        cell in ("", name)
        for index, (cell, name) in enumerate(zip(row.cells, above.cells, strict=False))
        if index not in shape.kinds
    )
    return len(words) > 1 or _is_units(row) or (repeats_above and len(row.cells) > 1 + len(shape.kinds))


def _names(header: list[Row], names_at: int) -> list[str]:
    """The row of names, completed from the header's other rows where a name is blank or repeated."""
    written = header[names_at].cells
    counts = Counter(written)
    names = []
    for index, name in enumerate(written):
        if name and counts[name] == 1:
            names.append(name)
            continue
        parts = [row.cells[index] if index < len(row.cells) else "" for row in header]
        for above in range(names_at if name else 0):  # a merged cell is written in its first column only
            parts[above] = next(filter(None, reversed(header[above].cells[: index + 1])), "")
        names.append(" ".join(dict.fromkeys(filter(None, parts))))
    return names
