"""What every test folder shares: the real tables, PostgreSQL, and repeatable property tests."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.databases import POSTGRES, drop_postgres_databases, new_postgres_database

# The first call of a kernel compiles it, so no deadline can be fair.
settings.register_profile(
    "namu", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("namu")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real tables, which are not ours to redistribute. cases.json is beside it."""
    folder = os.environ.get("NAMU_TEST_DATA")
    if not folder:
        pytest.skip("set NAMU_TEST_DATA to the folder of real tables to run this test")
    return Path(folder).resolve(strict=True)


@pytest.fixture
def postgres_url():
    """An empty PostgreSQL database."""
    if not POSTGRES:
        pytest.skip(
            "set NAMU_TEST_POSTGRES to a server's URL, as `make test-postgres` does, to run this test"
        )
    return new_postgres_database()


def pytest_sessionfinish():
    drop_postgres_databases()
