"""Reading a table under the names and types that a model was trained on."""

from collections.abc import Mapping, Sequence

import polars as pl

from app.tables.names import find_column
from app.tables.options import ReadOptions
from app.tables.reading import parse
from app.tables.table import Table, TableFormat, Upload


def read_for_model(
    upload: Upload,
    options: ReadOptions,
    trained: TableFormat,
    wanted: Sequence[str],
    levels: Mapping[str, Sequence[str]],
    target: str | None = None,
) -> Table:
    """`target` names the column that a file without a header may leave out."""
    frame = parse(upload)
    dtypes = {"number": pl.Float64, "category": pl.String, "boolean": pl.Boolean, "datetime": pl.Datetime}
    types = {column.name: dtypes[column.type] for column in trained.columns}
    columns = [frame[find_column(name, frame.columns)].cast(types[name]).alias(name) for name in wanted]
    return Table(pl.DataFrame(columns), trained, [])
