"""What can go wrong only with a database at the far end of a connection."""

from contextlib import closing

import pytest
from sqlalchemy import make_url, text
from sqlalchemy.exc import OperationalError

from app.errors import UnavailableError
from app.storage import postgres
from app.storage.database import Database
from app.storage.migrate import migrate
from app.storage.queries import find_named
from app.storage.tables import DatasetRow
from engine.errors import InputError
from tests.databases import administer
from tests.service.server import FLOWER, IRIS, eventually, expect, noise, refusal, serving


@pytest.fixture
def database(postgres_url):
    with closing(Database(postgres_url)) as database:
        migrate(database)
        yield database


def test_the_service_and_its_job_ride_out_an_outage(tmp_path, postgres_url):
    name = make_url(postgres_url).database
    with serving(tmp_path, NAMU_DATABASE_URL=postgres_url, NAMU_JOB_LEASE_SECONDS="2") as server:
        api = server.api
        tree = api.train(api.upload(IRIS), "species")
        answer = api.predict(tree, [FLOWER])
        request = {"dataset_id": api.upload(noise(10_000))["id"], "target": "y", "algorithm": "extra_trees"}
        forest = expect(202, api.post("/v1/models?wait=0", json=request))
        eventually(lambda: api.read(forest)["status"] != "queued")

        administer(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        administer(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")
        assert refusal(503, api.get("/v1/models"))["code"] == "storage_unavailable"
        refusal(503, api.get("/health/ready"))
        assert api.predict(tree, [FLOWER]) == answer
        eventually(lambda: "waiting for the database" in server.log.read_text())

        administer(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        eventually(lambda: api.read(forest)["status"] == "ready", 60)


def test_a_writer_that_freezes_loses_its_turn_and_its_write(database, monkeypatch):
    monkeypatch.setattr(postgres, "_TAKE_TURN", postgres._TAKE_TURN.replace("'20s'", "'300ms'"))
    with pytest.raises(OperationalError), database.writing() as frozen:
        frozen.execute(text("INSERT INTO model_names VALUES ('frozen', 1, 0)"))
        with database.writing() as other:
            assert other.scalar(text("SELECT count(*) FROM model_names")) == 0


def test_a_nul_in_a_name_is_refused_as_bad_input(database):
    with pytest.raises(InputError, match="NUL"), database.reading() as session:
        find_named(session, DatasetRow, "dataset", "a\0b")


def test_a_full_disk_is_called_that(database):
    with pytest.raises(UnavailableError, match="disk is full"), database.writing() as session:
        session.execute(text("DO $$ BEGIN RAISE disk_full; END $$"))
