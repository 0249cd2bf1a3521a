"""Storing, finding and deleting datasets."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import PureWindowsPath
from typing import Any

import polars as pl

from app.datasets.schemas import Dataset, UploadOptions
from app.schemas import Page, as_messages
from app.storage.blobs import delete_blob, read_blob, write_blob
from app.storage.database import Database
from app.storage.queries import find_named, newest_first
from app.storage.tables import DatasetRow
from app.tables import Table, TableFormat, Upload, json_rows, profile_columns, read_table

MAX_DEFAULT_NAME = 100


def create_dataset(database: Database, upload: Upload, options: UploadOptions) -> Dataset:
    table = read_table(upload, options)
    with ThreadPoolExecutor(1) as pool:  # storing mostly waits for the disk, so profile meanwhile
        profiles = pool.submit(profile_columns, table)
        blob_id = _store(database, table.frame)
    row = DatasetRow(
        name=options.name or _default_name(upload.filename),
        n_rows=table.frame.height,
        columns=[profile.model_dump(mode="json") for profile in profiles.result()],
        format=table.format.model_dump(mode="json"),
        warnings=as_messages(table.warnings),
        blob_id=blob_id,
    )
    with database.writing() as session:
        session.add(row)
    return Dataset.model_validate(row)


def find_dataset(database: Database, key: str) -> DatasetRow:
    with database.reading() as session:
        return find_named(session, DatasetRow, "dataset", key)


def list_datasets(database: Database, offset: int, limit: int) -> Page[Dataset]:
    with database.reading() as session:
        rows, total = newest_first(session, DatasetRow, offset, limit)
    return Page(items=[Dataset.model_validate(row) for row in rows], total=total)


def delete_dataset(database: Database, key: str) -> None:
    with database.writing() as session:
        row = find_named(session, DatasetRow, "dataset", key, only=True)
        session.delete(row)
    delete_blob(database, row.blob_id)


def read_rows(database: Database, key: str, offset: int, limit: int) -> dict[str, Any]:
    row = find_dataset(database, key)
    frame = pl.scan_parquet(read_blob(database, row.blob_id)).slice(offset, limit).collect()
    return {"items": json_rows(frame), "total": row.n_rows}


def load_table(database: Database, row: DatasetRow, names: list[str] | None = None) -> Table:
    """Only the columns in `names`, if given. They go by position; Polars reads some names as patterns."""
    positions = (
        None if names is None else [at for at, each in enumerate(row.columns) if each["name"] in names]
    )
    frame = pl.read_parquet(read_blob(database, row.blob_id), columns=positions)
    return Table(frame, TableFormat.model_validate(row.format), warnings=[])


def _store(database: Database, frame: pl.DataFrame) -> str:
    parquet = io.BytesIO()
    frame.write_parquet(parquet, compression="lz4", statistics=False)
    return write_blob(database, parquet.getbuffer())


def _default_name(filename: str | None) -> str:
    stem = PureWindowsPath(filename or "").stem  # splits at either kind of slash; no file is touched
    return "".join(filter(str.isprintable, stem))[:MAX_DEFAULT_NAME] or "dataset"
