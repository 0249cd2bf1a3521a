"""Single values out of rows and object columns, whichever library made them."""

import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from engine.data.cells import level_text


def plain(value: Any) -> Any:
    """Python's own value in place of a NumPy scalar."""
    if getattr(value, "ndim", None) != 0:
        return value
    if value.dtype.kind in "mM":  # in nanoseconds, these would come out as whole numbers
        value = value.astype(f"{value.dtype.kind}8[us]")
    return value.item()


def typed_cell(cell: Any) -> Any:
    """None, a bool, a number, a datetime in UTC, text, or the list or dict that it was."""
    cell = plain(cell)
    if cell is None or isinstance(cell, str | int | list | dict):
        return cell
    if type(cell).__name__ == "NAType" or (isinstance(cell, float | Decimal | date) and cell != cell):
        return None  # pandas' NA, and NaN and NaT, which differ from themselves
    if isinstance(cell, float | Decimal):
        return float(cell)
    if isinstance(cell, datetime):
        return cell.astimezone(UTC).replace(tzinfo=None) if cell.tzinfo else cell
    if isinstance(cell, date):
        return datetime(cell.year, cell.month, cell.day)
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)


def json_cell(cell: Any) -> Any:
    typed = typed_cell(cell)
    if isinstance(typed, datetime):
        return level_text(typed)
    # JSON has no infinity. As text it is refused by row and column, where null would pass for missing.
    return str(typed) if isinstance(typed, float) and math.isinf(typed) else typed
