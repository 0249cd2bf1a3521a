from contextlib import closing

import pytest

from app.storage.database import Database
from app.storage.migrate import migrate
from tests.databases import database_url
from tests.service.server import IRIS, serving


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """One server for every test that has no need of its own."""
    with serving(tmp_path_factory.mktemp("server")) as server:
        yield server.api


@pytest.fixture(scope="session")
def iris(api):
    return api.upload(IRIS)


@pytest.fixture(scope="session")
def iris_tree(api, iris):
    return api.train(iris, "species")


@pytest.fixture
def database(tmp_path):
    with closing(Database(database_url(tmp_path))) as database:
        migrate(database)
        yield database
