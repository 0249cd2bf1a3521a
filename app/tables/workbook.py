"""Excel workbooks."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Literal

import polars as pl

from app.tables.grid import Grid, Stretch
from app.tables.layout import find_layout
from app.tables.names import fitting_names
from app.tables.needs import Needs
from app.tables.numbers import whole_if_possible
from app.tables.options import ReadOptions
from app.tables.raw import RawColumn, RawTable, filled, without
from app.tables.shape import HEAD_ROWS, Row
from app.tables.table import TableFormat
from app.tables.workbook_scan import DAMAGED, scan_workbook
from engine.data.cells import fold
from engine.errors import InputError, Notice, listed, quoted
from engine.explain.spelling import counted

if TYPE_CHECKING:
    from fastexcel import ExcelReader


def read_workbook(data: bytes, options: ReadOptions, needs: Needs | None) -> RawTable:
    import fastexcel  # late: most servers never see a workbook

    try:
        errors = scan_workbook(data) if data.startswith(b"PK") else {}
        book = fastexcel.read_excel(data)
        sheet, text, notices = _choose_sheet(book, options.sheet, needs)
        columns = _with_exact_numbers(book, sheet, text)
    except InputError:
        raise
    except (fastexcel.FastExcelError, *DAMAGED) as error:
        raise InputError(
            "unreadable_file",
            "The file is a damaged or protected workbook, or another kind of archive. "
            "Send a plain xlsx file, or unpack the archive and send the table in it.",
        ) from error
    if cells := errors.get(sheet):
        message = (
            f"An error such as #DIV/0! counts as missing, in {counted(len(cells), 'cell')}: {listed(cells)}."
        )
        notices.append(Notice("error_cells", message))
    while columns and columns[0].values.count() == 0:  # a margin on the left
        del columns[0]

    first_line = min(options.skip_rows or 0, len(text[0]) if text else 0) + 1
    head = list(islice(_rows(columns, first_line), HEAD_ROWS))
    layout = find_layout(head, options, needs)
    n_lines = len(text[0]) if text else 0
    above = head[: len(head) - len(layout.body)]
    n_above = above[-1].line if above else head[0].line - 1 if head else n_lines
    lines = pl.int_range(n_above + 1, n_lines + 1, eager=True).alias("")
    body = Stretch([column.slice(n_above) for column in columns], lines)
    table_format = TableFormat(format="xlsx", sheet=sheet)
    [table] = Grid([body].__iter__, layout, table_format, options, is_for_model=needs is not None).blocks()
    table.columns = [_as_numbers_if_all_are(column) for column in table.columns]
    table.notices[:0] = notices
    return table


def _load(book: "ExcelReader", sheet: str, dtype: Literal["string", "float", "boolean"]) -> list[pl.Series]:
    cells = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
    return [column.alias("") for column in cells.get_columns()]


def _choose_sheet(
    book: "ExcelReader", asked: str | None, needs: Needs | None
) -> tuple[str, list[pl.Series], list[Notice]]:
    """The sheet asked for; or else the first that holds a table, rather than a cover or notes."""
    names = book.sheet_names
    if asked is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        fitting = [asked] if asked in names else fitting_names(asked, names)
        if (name := fitting[0] if fitting else by_number.get(asked)) is None:
            raise InputError("unknown_sheet", f"There is no sheet {quoted(asked)}, only {listed(names)}.")
        return name, _load(book, name, "string"), []

    sheets = {name: _load(book, name, "string") for name in names}
    sizes = {name: sum(column.count() for column in columns) for name, columns in sheets.items()}
    used = [name for name in names if sizes[name]]
    if not used:
        raise InputError("empty_table", "Every sheet of the workbook is empty.")
    if len(used) == 1:
        return used[0], sheets[used[0]], []
    known = {fold(name) for name in needs.specs} if needs else set()

    def merit(name: str) -> tuple[int, bool, bool, bool]:
        head = [column.head(HEAD_ROWS).drop_nulls() for column in sheets[name]]
        named = sum(any(fold(cell) in known for cell in column) for column in head) if known else 0
        is_visible = book.load_sheet(name, n_rows=0).visible == "visible"
        is_table = sum(len(column) > 1 for column in head) > 1
        return named, is_visible, is_table, 3 * sizes[name] > max(sizes.values())

    chosen = max(used, key=merit)
    others = listed([name for name in used if name != chosen])
    message = f"Read the sheet {quoted(chosen)} and not {others}. For another, pass sheet=."
    return chosen, sheets[chosen], [Notice("sheet_chosen", message)]


def _with_exact_numbers(book: "ExcelReader", sheet: str, text: list[pl.Series]) -> list[RawColumn]:
    """As text the library rounds numbers to nine places, so they are read again as floats.

    That also converts text such as 007. Of all cells, only numbers and booleans convert to booleans.
    """
    columns = []
    for cells, floats, truths in zip(
        text, _load(book, sheet, "float"), _load(book, sheet, "boolean"), strict=True
    ):
        stored = without(floats, truths.is_null() | cells.is_in(["true", "false"]) | ~floats.is_finite())
        cells = cells.str.strip_prefix("1899-12-31 ")  # a time of day comes as one on Excel's day zero
        columns.append(RawColumn(RawColumn(filled(RawColumn(stored).text(), cells)).text(), stored))
    return columns


def _rows(columns: list[RawColumn], first_line: int) -> Iterator[Row]:
    after_gap = False
    cells_by_row = zip(*(column.values.slice(first_line - 1) for column in columns), strict=True)
    for line, cells in enumerate(cells_by_row, first_line):
        if any(cells):
            yield Row(line, [cell or "" for cell in cells], after_gap)
        after_gap = not any(cells)


def _as_numbers_if_all_are(column: RawColumn) -> RawColumn:
    if column.stored is None or not column.stored.count():
        return RawColumn(column.values)
    is_numeric = column.stored.count() == column.values.count()
    return RawColumn(whole_if_possible(column.stored)) if is_numeric else column
