"""Reading an upload, whose types are decided from its own values."""

import orjson
import polars as pl

from app.tables.options import ReadOptions
from app.tables.table import ColumnFormat, Table, TableFormat, Upload
from engine.errors import InputError


def parse(upload: Upload) -> pl.DataFrame:
    try:
        if upload.data.lstrip()[:1] not in (b"[", b"{"):
            return pl.read_csv(upload.data, infer_schema_length=None)
        body = orjson.loads(upload.data)
        if isinstance(body, dict) and "columns" in body:
            return pl.DataFrame(body["data"], schema=body["columns"], orient="row", strict=False)
        return pl.DataFrame(body["rows"] if isinstance(body, dict) else body, strict=False)
    except (pl.exceptions.PolarsError, ValueError, KeyError) as error:
        raise InputError("unreadable_file", f"The table cannot be read: {error}") from error


def read_table(upload: Upload, options: ReadOptions) -> Table:
    frame = parse(upload)
    if frame.is_empty():
        raise InputError("empty_table", "The table has no rows.")
    columns = [
        ColumnFormat(name=name, type="boolean", labels=(False, True))
        if dtype == pl.Boolean
        else ColumnFormat(name=name, type="number" if dtype.is_numeric() else "category")
        for name, dtype in frame.schema.items()
    ]
    return Table(frame, TableFormat(format="csv", columns=columns), [])
