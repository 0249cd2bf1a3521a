import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import delete, select, text

from app.errors import NotFoundError, ServiceError
from app.jobs import service as jobs
from app.storage import blobs
from app.storage.database import Database
from app.storage.migrate import migrate
from app.storage.sqlite import FIRST_SAFE_WAL
from app.storage.sweep import sweep
from app.storage.tables import Base, ChunkRow, DatasetRow, JobRow, ModelNameRow, ModelRow


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(blobs, "CHUNK_BYTES", 10)


def stored(database, column):
    with database.reading() as session:
        return set(session.scalars(select(column)))


def test_the_migrations_make_exactly_the_tables(database):
    migrate(database)  # a second time changes nothing
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_database_from_a_newer_version_is_refused(database):
    with database.writing() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(ServiceError, match="newer Namu"):
        migrate(database)


@pytest.mark.parametrize("url", ["sqlite://", "sqlite:///:memory:"])
def test_a_database_in_memory_is_refused(url):
    with pytest.raises(ServiceError, match="Name a file"):
        Database(url)


def test_sqlite_is_set_up_to_be_durable(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/namu.db")) as database, database.reading() as session:
        synchronous, foreign_keys, journal = (
            session.scalar(text(f"PRAGMA {name}")) for name in ("synchronous", "foreign_keys", "journal_mode")
        )
    assert (synchronous, foreign_keys) == (2, 1)
    assert (journal == "wal") == (sqlite3.sqlite_version_info >= FIRST_SAFE_WAL)


def test_writers_that_read_first_take_turns(database):
    with database.writing() as session:
        session.add(ModelNameRow(name="counter", last_version=0))

    def increment(_):
        with database.writing() as session:
            session.get_one(ModelNameRow, "counter").last_version += 1

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(increment, range(40)))
    assert stored(database, ModelNameRow.last_version) == {40}


@pytest.mark.parametrize("size", [1, 9, 10, 11, 30, 95])
def test_a_blob_comes_back_whole_and_is_deleted_whole(database, size):
    blob_id = blobs.write_blob(database, bytes(range(size)))
    assert blobs.read_blob(database, blob_id) == bytes(range(size))
    blobs.delete_blob(database, blob_id)
    assert stored(database, ChunkRow.blob_id) == set()


@pytest.mark.parametrize("position", [0, 1, 2])
def test_a_blob_that_has_lost_a_chunk_is_never_returned_short(database, position):
    blob_id = blobs.write_blob(database, bytes(25))
    with database.writing() as session:
        session.execute(delete(ChunkRow).filter_by(position=position))
    with pytest.raises(NotFoundError):
        blobs.read_blob(database, blob_id)


def test_the_sweep_takes_only_what_is_old_and_unowned(database):
    rows, model, orphan = (blobs.write_blob(database, bytes(25)) for _ in range(3))
    with database.writing() as session:
        session.add(DatasetRow(name="d", n_rows=1, columns=[], format={}, warnings=[], blob_id=rows))
        session.add(ModelNameRow(name="m", last_version=2))
        owned, unowned = jobs.enqueue(session, "train", {}), jobs.enqueue(session, "train", {})
        for version, blob_id in [(1, model), (2, None)]:
            session.add(
                ModelRow(name="m", version=version, job=owned, recipe={}, warnings=[], blob_id=blob_id)
            )

    sweep(database)
    assert stored(database, ChunkRow.blob_id) == {rows, model, orphan}
    assert stored(database, JobRow.id) == {owned.id, unowned.id}
    sweep(database, grace_seconds=0)
    assert stored(database, ChunkRow.blob_id) == {rows, model}
    assert stored(database, JobRow.id) == {owned.id}
