import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import delete, event, text

from app.errors import NotFoundError, ServiceError, UnavailableError
from app.jobs import service as jobs
from app.storage import blobs, space
from app.storage.database import Database
from app.storage.migrate import migrate, upgrade
from app.storage.sqlite import FIRST_SAFE_WAL
from app.storage.sweep import sweep
from app.storage.tables import Base, ChunkRow, DatasetRow, JobRow, ModelNameRow, ModelRow
from tests.databases import database_url
from tests.service.server import ROOT
from tests.service.stored import add_dataset, stored


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(blobs, "CHUNK_BYTES", 10)


@pytest.mark.parametrize("by_migrations", [True, False])
def test_the_migrations_make_exactly_the_tables_of_a_new_database(tmp_path, by_migrations):
    with closing(Database(database_url(tmp_path))) as database:
        with database.write_engine.begin() as connection:
            if by_migrations:
                upgrade(connection)
        for _ in range(2):  # the second time changes nothing
            migrate(database)
        with database.engine.connect() as connection:
            context = MigrationContext.configure(connection)
            assert compare_metadata(context, Base.metadata) == []
            assert context.get_current_revision() == ScriptDirectory(ROOT / "migrations").get_current_head()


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
    add_dataset(database, rows)
    with database.writing() as session:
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


def test_a_blob_that_the_sweep_has_taken_cannot_be_published(database):
    blob_id = blobs.write_blob(database, bytes(25))
    sweep(database, grace_seconds=0)
    with pytest.raises(UnavailableError, match="undone"):
        add_dataset(database, blob_id)
    assert stored(database, DatasetRow.id) == set()


def test_processes_that_start_together_migrate_once(tmp_path):
    url = database_url(tmp_path)

    def start(_):
        with closing(Database(url)) as database:
            migrate(database)
            return stored(database, text("version_num FROM alembic_version"))

    with ThreadPoolExecutor(4) as pool:
        assert [len(revisions) for revisions in pool.map(start, range(4))] == [1] * 4


def test_json_keeps_any_text(database):
    payload = {"nul\0": "\0 한글 \U0001f333 \\u0000", "tiny": 5e-324, "large": 2**63 - 1}
    with database.writing() as session:
        job_id = jobs.enqueue(session, "train", payload).id
    assert jobs.find_job(database, job_id).payload == payload


def test_a_write_that_fills_the_disk_is_a_clear_error_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(blobs, "CHUNK_BYTES", 2**18)
    with closing(Database(f"sqlite:///{tmp_path}/namu.db")) as database:
        migrate(database)
        # SQLite reports its limit on pages just as it does a full disk.
        event.listen(database.engine, "connect", lambda raw, _: raw.execute("PRAGMA max_page_count = 100"))
        with pytest.raises(UnavailableError, match="disk is full"):
            blobs.write_blob(database, bytes(2**21))
        assert stored(database, ChunkRow.blob_id) == set()

        # With the disk down to the reserve, freed pages are still used, but the file may not grow.
        monkeypatch.setattr(space, "RESERVE_BYTES", 2**62)
        add_dataset(database, blobs.write_blob(database, bytes(2**18)))
        size = database.file.stat().st_size
        with pytest.raises(UnavailableError, match="disk is full"):
            blobs.write_blob(database, bytes(2**21))
        assert database.file.stat().st_size <= size
