"""Copying a database that is in use, to and from a SQLite file.

One long read would hold up SQLite's writers, and SQLite's own stepwise backup starts over at every write.
But blobs never change. So the small tables are read at one moment, and their blobs follow a chunk at a time.
"""

import os
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import URL, Table, delete, insert, select
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from app.errors import ConflictError, NotFoundError, ServiceError, UnavailableError
from app.storage.blobs import delete_blob, read_chunks, write_chunk
from app.storage.database import Database
from app.storage.migrate import migrate, require_current
from app.storage.tables import Base, ChunkRow, KeyRow, new_id

Rows = dict[Table, list[dict[str, Any]]]

# A table comes after those that it refers to.
_SMALL_TABLES = [table for table in Base.metadata.sorted_tables if table is not ChunkRow.__table__]


def back_up(database: Database, file: Path) -> None:
    """The file appears whole or not at all, and never in place of another."""
    if os.path.lexists(file):
        raise ConflictError("file_exists", f"{file} exists. A backup overwrites nothing: name a new file.")
    _require_source(database)
    file.parent.stat()  # so that a missing folder is named, and not our draft in it
    with TemporaryDirectory(prefix=f"{file.name}.", suffix=".partial", dir=file.parent) as folder:
        draft = Path(folder, "draft.db")
        draft.touch(mode=0o600)
        try:
            with closing(_open(draft)) as target:
                _copy(database, target)
        except UnavailableError as error:  # its own words would blame the disk of the live database
            raise UnavailableError(error.code, f"The disk of {file} has too little room.") from error
        file.touch(exist_ok=False)  # the name may have been taken meanwhile
        draft.replace(file)


def restore(file: Path, database: Database) -> None:
    with closing(_open(file)) as source:
        try:
            _require_source(source)
        except DatabaseError as error:
            raise ServiceError("bad_backup", f"{file} cannot be read: {error.orig}.") from error
        _copy(source, database)


def _open(file: Path) -> Database:
    return Database(URL.create("sqlite", database=str(file)))


def _require_source(database: Database) -> None:
    if database.file and not database.file.is_file():  # connecting would create it
        raise NotFoundError("no_database", f"There is no database at {database.file}.")
    require_current(database)


def _copy(source: Database, target: Database) -> None:
    migrate(target)
    with target.reading() as session:
        _require_empty(target, session)
    # Copies get ids of their own, so that they cannot meet what an interrupted copy left behind.
    copies: dict[str, str] = {}
    rows = _copy_blobs(source, target, copies)
    for owner in _blob_owners(rows):
        owner["blob_id"] = copies.pop(owner["blob_id"])
    with target.writing() as session:
        _require_empty(target, session)
        session.execute(delete(KeyRow))  # a first start may have made one up
        for table, records in rows.items():
            if records:
                session.execute(insert(table), records)
    for outdated in copies.values():
        delete_blob(target, outdated)


def _copy_blobs(source: Database, target: Database, copies: dict[str, str]) -> Rows:
    """Returns the small tables at a moment whose every blob is among the `copies`."""
    vanished: set[str] = set()
    while True:
        with source.reading() as session:
            rows = {
                table: list(map(dict, session.execute(select(table)).mappings())) for table in _SMALL_TABLES
            }
        owners = [owner for owner in _blob_owners(rows) if owner["blob_id"] not in copies]
        # The newest are the likeliest to be deleted soon.
        for owner in sorted(owners, key=lambda owner: -owner["created_at"]):
            if owner["blob_id"] in vanished:  # a deletion would have taken the owner first
                raise ServiceError(
                    "database_damaged", f"Part of {owner['name']!r} ({owner['id']}) is missing. Delete it."
                )
            copy = new_id()
            try:
                for chunk in read_chunks(source, owner["blob_id"]):
                    write_chunk(target, copy, *chunk)
                copies[owner["blob_id"]] = copy
            except NotFoundError:
                vanished.add(owner["blob_id"])
                delete_blob(target, copy)
        if all(owner["blob_id"] in copies for owner in owners):
            return rows


def _blob_owners(rows: Rows) -> list[dict[str, Any]]:
    return [record for records in rows.values() for record in records if record.get("blob_id")]


def _require_empty(database: Database, session: Session) -> None:
    tables = (table for table in _SMALL_TABLES if table is not KeyRow.__table__)
    if any(session.execute(select(table).limit(1)).first() for table in tables):
        raise ConflictError(
            "database_not_empty", f"{database.location} has been used. Restore into a new database."
        )
