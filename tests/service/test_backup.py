from contextlib import closing

import pytest
from sqlalchemy import delete, select

from app.datasets.service import delete_dataset
from app.errors import ServiceError
from app.storage import backup, blobs
from app.storage.database import Database
from app.storage.tables import ChunkRow, DatasetRow
from tests.service.server import FLOWER, IRIS, expect, namu, serving
from tests.service.stored import add_dataset, stored


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(blobs, "CHUNK_BYTES", 10)


def store(database, name):
    add_dataset(database, blobs.write_blob(database, name.encode() * 10), name)


def test_a_backup_of_a_running_service_restores_to_the_same_service(tmp_path):
    def everything(api):
        lists = [expect(200, api.get(f"/v1/{each}")) for each in ("datasets", "models", "searches")]
        return lists, expect(200, api.post("/v1/models/iris/predict", json=[FLOWER]))

    file, elsewhere = tmp_path / "what? 백업.db", tmp_path / "elsewhere"
    with serving(tmp_path, NAMU_JOB_WORKERS="1") as server:
        server.api.search(server.api.upload(IRIS), "species", name="iris", space={"max_depth": [1, 3]})
        before = everything(server.api)
        assert namu(tmp_path, "backup", file).returncode == 0
    assert file.stat().st_mode & 0o077 == 0

    elsewhere.mkdir()
    assert namu(elsewhere, "restore", file).returncode == 0
    with serving(elsewhere, NAMU_JOB_WORKERS="0") as server:
        assert everything(server.api) == before


def test_writes_go_on_during_a_backup_and_it_shows_one_moment(database, tmp_path, monkeypatch):
    def read_while_others_write(source, blob_id):
        for chunk in blobs.read_chunks(source, blob_id):
            yield chunk
            if "old" in stored(database, DatasetRow.name):
                store(database, "new")
                delete_dataset(database, "old")

    store(database, "kept")
    store(database, "old")
    monkeypatch.setattr(backup, "read_chunks", read_while_others_write)
    backup.back_up(database, tmp_path / "copy.db")
    with closing(Database(f"sqlite:///{tmp_path}/copy.db")) as copy:
        with copy.reading() as session:
            rows = session.scalars(select(DatasetRow)).all()
        contents = {row.name: blobs.read_blob(copy, row.blob_id) for row in rows}
        assert contents == {"kept": b"kept" * 10, "new": b"new" * 10}
        assert stored(copy, ChunkRow.blob_id) == {row.blob_id for row in rows}


def test_nothing_is_overwritten(database, tmp_path):
    store(database, "rows")
    file = tmp_path / "copy.db"
    backup.back_up(database, file)
    content = file.read_bytes()
    with pytest.raises(ServiceError, match="overwrites nothing"):
        backup.back_up(database, file)
    with pytest.raises(ServiceError, match="has been used"):
        backup.restore(file, database)
    assert file.read_bytes() == content


def test_a_backup_that_fails_leaves_no_file(database, tmp_path):
    store(database, "rows")
    with database.writing() as session:
        session.execute(delete(ChunkRow).filter_by(position=1))
    with pytest.raises(ServiceError, match="Part of 'rows'"):
        backup.back_up(database, tmp_path / "copy.db")
    assert list(tmp_path.glob("copy*")) == []


def test_a_backup_in_the_wrong_folder_says_so_and_makes_no_database(tmp_path):
    result = namu(tmp_path, "backup", "copy.db", NAMU_DATABASE_URL="")
    assert (result.returncode, list(tmp_path.iterdir())) == (1, [])
    assert f"no database at {tmp_path / 'namu.db'}" in result.stderr


@pytest.mark.parametrize(
    ("content", "said"), [(b"", "not a Namu database"), (b"a,b\n" * 99, "cannot be read")]
)
def test_a_file_that_is_no_backup_is_refused(database, tmp_path, content, said):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(ServiceError, match=said):
        backup.restore(tmp_path / "other", database)
