"""The tests' databases: SQLite files, or fresh ones on the PostgreSQL server that NAMU_TEST_POSTGRES names.

`make test-postgres` starts a throwaway server and sets the variable.
"""

import os
import uuid
from functools import cache

from sqlalchemy import NullPool, create_engine, make_url

POSTGRES = os.environ.get("NAMU_TEST_POSTGRES")
_created = []


@cache
def database_url(folder):
    """The database of whatever runs in this folder, the same each time."""
    return new_postgres_database() if POSTGRES else f"sqlite:///{folder}/namu.db"


def new_postgres_database():
    name = f"namu_test_{uuid.uuid4().hex}"
    administer(f"CREATE DATABASE {name}")
    _created.append(name)
    return make_url(POSTGRES).set(database=name).render_as_string(hide_password=False)


def drop_postgres_databases():
    while _created:
        administer(f"DROP DATABASE {_created.pop()} WITH (FORCE)")


def administer(statement):
    with create_engine(POSTGRES, isolation_level="AUTOCOMMIT", poolclass=NullPool).connect() as connection:
        connection.exec_driver_sql(statement)
