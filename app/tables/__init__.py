"""The one table reader behind upload, predict, explain and evaluate."""

from app.tables.binding import read_for_model, read_in_blocks
from app.tables.names import find_column
from app.tables.needs import Needs
from app.tables.options import ReadOptions
from app.tables.profile import ColumnProfile, json_rows, profile_columns
from app.tables.reading import read_table
from app.tables.table import ColumnFormat, Table, TableFormat, Upload

__all__ = [
    "ColumnFormat",
    "ColumnProfile",
    "Needs",
    "ReadOptions",
    "Table",
    "TableFormat",
    "Upload",
    "find_column",
    "json_rows",
    "profile_columns",
    "read_for_model",
    "read_in_blocks",
    "read_table",
]
