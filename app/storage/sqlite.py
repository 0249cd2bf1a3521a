"""What SQLite needs to be durable under several writers."""

import sqlite3
import time
from typing import Any

from sqlalchemy import Connection, Engine, event

BUSY_TIMEOUT_MS = 30_000
# Earlier versions can corrupt a write-ahead log that has several writers.
FIRST_SAFE_WAL = (3, 51, 3)

ENGINE_OPTIONS: dict[str, Any] = {}
WRITER_OPTIONS: dict[str, Any] = {}


def prepare(engine: Engine) -> None:
    event.listen(engine, "connect", _configure)
    event.listen(engine, "begin", _begin)


def is_full(error: BaseException | None) -> bool:
    # A quota or a limit on file size shows as a failed write.
    return getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # the driver's own BEGIN comes too late, and never before DDL
    connection.create_function("clock", 0, time.time)  # SQLite's own stops at milliseconds
    journal = "WAL" if sqlite3.sqlite_version_info >= FIRST_SAFE_WAL else "TRUNCATE"
    connection.executescript(
        f"PRAGMA busy_timeout = {BUSY_TIMEOUT_MS};"
        "PRAGMA page_size = 16384;"  # most of the file is blobs
        f"PRAGMA journal_mode = {journal};"
        "PRAGMA synchronous = FULL;"
        "PRAGMA foreign_keys = ON;"
        # Some builds wipe deleted pages, which takes as much journal: a full disk could not be cleared.
        "PRAGMA secure_delete = FAST;"
    )


def _begin(connection: Connection) -> None:
    # A reader that turns writer halfway fails at once when another writes; IMMEDIATE waits its turn.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
