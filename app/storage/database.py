"""Transactions that mean the same on SQLite and PostgreSQL: readers see one moment, writers take turns."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import URL, Engine, create_engine, exc, make_url
from sqlalchemy.orm import Session

from app.errors import ServiceError
from app.storage import postgres, sqlite
from app.storage.space import storage_full
from engine.errors import InputError


class Database:
    """Hands out transactions. Keep them short: a write holds up other writers, and on SQLite readers too."""

    def __init__(self, url: str | URL) -> None:
        self.url = _checked(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        backend = sqlite if self.is_sqlite else postgres
        self.engine = create_engine(
            self.url,
            json_serializer=_to_json,
            json_deserializer=orjson.loads,
            hide_parameters=True,  # they are users' rows, and errors are logged
            **backend.ENGINE_OPTIONS,
        )
        backend.prepare(self.engine)
        self.write_engine = self.engine.execution_options(writes=True, **backend.WRITER_OPTIONS)
        # SQLite's writers poll for their turn, so a run of chunks would shut the other threads out.
        self._turn = threading.Lock() if self.is_sqlite else nullcontext()

    @property
    def file(self) -> Path | None:
        return Path(str(self.url.database)) if self.is_sqlite else None

    @property
    def location(self) -> str:
        """Fit for a log: with neither the password nor the query, which may hold one too."""
        return str(self.file or self.url.set(query={}))

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with sorting_failures(), Session(self.engine) as session:
            yield session

    def writing(self) -> AbstractContextManager[Session]:
        """Commits when the block ends without an error. What it reads stays true until then."""
        return self._committing(self.write_engine)

    def writing_chunk(self) -> AbstractContextManager[Session]:
        """For a row that no other writer touches, and that on PostgreSQL therefore need not take a turn."""
        return self._committing(self.write_engine.execution_options(takes_turn=False))

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _committing(self, engine: Engine) -> Iterator[Session]:
        with (
            self._turn,
            sorting_failures(),
            Session(engine, expire_on_commit=False) as session,
            session.begin(),
        ):
            yield session


@contextmanager
def sorting_failures() -> Iterator[None]:
    """Leaves OperationalError to mean just this: the database is busy or out of reach, for now."""
    try:
        yield
    except exc.TimeoutError as error:  # every pooled connection is in use
        raise exc.OperationalError(None, None, error) from error
    except exc.DataError as error:
        message = "The database cannot hold a value in this request, such as a name with a NUL character."
        raise InputError("unstorable_value", message) from error
    except exc.DBAPIError as error:
        if sqlite.is_full(error.orig) or postgres.is_full(error.orig):
            raise storage_full() from error
        if error.connection_invalidated and not isinstance(error, exc.OperationalError):
            raise exc.OperationalError(None, None, error.orig or error) from error
        raise


def _checked(given: str | URL) -> URL:
    if isinstance(given, str) and not given.startswith("sqlite") and given.count("@") > 1:
        # The rest of the password would pass for the host, and be quoted in errors.
        raise ServiceError("bad_database", "In NAMU_DATABASE_URL, write an @ in a name or password as %40.")
    url = make_url(given)
    match url.get_backend_name():
        case "sqlite" if url.database and url.database != ":memory:":
            return url.set(database=str(Path(url.database).resolve()))
        case "sqlite":
            raise ServiceError(
                "database_in_memory",
                "Worker processes cannot share a database in memory. Name a file, as in sqlite:///namu.db.",
            )
        case "postgresql" | "postgres":
            return postgres.completed(url)
    raise ServiceError("bad_database", "NAMU_DATABASE_URL must begin with sqlite:/// or postgresql://.")


def _to_json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()
