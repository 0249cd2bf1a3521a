"""Connections and transactions, with what SQLite needs to be durable under several writers."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import Connection, create_engine, event, make_url
from sqlalchemy.orm import Session

from app.errors import ServiceError

BUSY_TIMEOUT_MS = 30_000
# Earlier versions can corrupt a write-ahead log that has several writers.
FIRST_SAFE_WAL = (3, 51, 3)


class Database:
    """Hands out transactions. Keep them short: without WAL, a SQLite write blocks every reader."""

    def __init__(self, url: str) -> None:
        self.url = make_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.url = self.url.set(database=_sqlite_file(self.url.database))
        self.engine = create_engine(
            self.url,
            json_serializer=_to_json,
            json_deserializer=orjson.loads,
            hide_parameters=True,  # they are users' rows, and errors are logged
        )
        self.write_engine = self.engine.execution_options(writes=True)
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with Session(self.engine) as session:
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """Commits when the block ends without an error."""
        with Session(self.write_engine, expire_on_commit=False) as session, session.begin():
            yield session

    def close(self) -> None:
        self.engine.dispose()


def _sqlite_file(name: str | None) -> str:
    if not name or name == ":memory:":
        raise ServiceError(
            "database_in_memory",
            "Worker processes cannot share a database in memory. Name a file, as in sqlite:///namu.db.",
        )
    return str(Path(name).resolve())


def _to_json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # the driver's own BEGIN comes too late, and never before DDL
    journal = "WAL" if sqlite3.sqlite_version_info >= FIRST_SAFE_WAL else "TRUNCATE"
    connection.executescript(
        f"PRAGMA busy_timeout = {BUSY_TIMEOUT_MS};"
        "PRAGMA page_size = 16384;"  # most of the file is blobs
        f"PRAGMA journal_mode = {journal};"
        "PRAGMA synchronous = FULL;"
        "PRAGMA foreign_keys = ON;"
    )


def _begin_sqlite(connection: Connection) -> None:
    # A reader that turns writer halfway fails at once when another writes; IMMEDIATE waits its turn.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
