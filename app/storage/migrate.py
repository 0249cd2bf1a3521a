"""Brings a database up to the tables that this version of the code expects.

Only an older database needs Alembic, which would hold 11 MB in every process that serves.
"""

import pkgutil
from importlib.resources import files

from sqlalchemy import Column, Connection, MetaData, PrimaryKeyConstraint, String, Table, inspect, select

from app.errors import ServiceError
from app.storage.database import Database, sorting_failures
from app.storage.tables import Base

# A migration's file is named for its revision, and they sort in order.
REVISIONS = sorted(
    module.name.partition("_")[0] for module in pkgutil.iter_modules([str(files("migrations") / "versions")])
)
_VERSION = Table(
    "alembic_version",
    MetaData(),
    Column("version_num", String(32), nullable=False),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


def migrate(database: Database) -> None:
    """Processes that start together take turns, as all writers do."""
    with sorting_failures(), database.write_engine.connect() as connection:
        if database.is_sqlite:
            # SQLite alters a table by dropping and copying it, which would cascade into its children.
            # The pragma is ignored inside a transaction, so it goes straight to the driver.
            connection.connection.cursor().execute("PRAGMA foreign_keys = OFF")
        try:
            with connection.begin():
                revision = _revision_of(connection)
                if revision is None:
                    Base.metadata.create_all(connection, checkfirst=False)
                    _VERSION.create(connection, checkfirst=True)
                    connection.execute(_VERSION.insert().values(version_num=REVISIONS[-1]))
                elif revision != REVISIONS[-1]:
                    upgrade(connection)
        finally:
            connection.invalidate()  # never back into the pool with its foreign keys off


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    command.upgrade(config, "head")


def require_current(database: Database) -> None:
    """For work that must leave the database as it is."""
    with database.reading() as session:
        if _revision_of(session.connection()) != REVISIONS[-1]:
            raise ServiceError(
                "database_not_current",
                f"{database.location} is not a Namu database, or an older Namu wrote it. "
                "`namu serve` brings an older one up to date.",
            )


def _revision_of(connection: Connection) -> str | None:
    is_stamped = inspect(connection).has_table(_VERSION.name)
    revision: str | None = connection.scalar(select(_VERSION.c.version_num)) if is_stamped else None
    if revision is not None and revision not in REVISIONS:
        raise ServiceError(
            "database_too_new",
            f"A newer Namu wrote this database: its revision is {revision}, and this Namu knows them up to "
            f"{REVISIONS[-1]}. Upgrade to use it.",
        )
    return revision
