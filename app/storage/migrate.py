"""Brings a database up to the tables that this version of the code expects."""

from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from app.errors import ServiceError
from app.storage.database import Database, sorting_failures


def migrate(database: Database) -> None:
    """Processes that start together take turns, as all writers do."""
    config = _config()
    with sorting_failures(), database.write_engine.connect() as connection:
        if database.is_sqlite:
            # SQLite alters a table by dropping and copying it, which would cascade into its children.
            # The pragma is ignored inside a transaction, so it goes straight to the driver.
            connection.connection.cursor().execute("PRAGMA foreign_keys = OFF")
        config.attributes["connection"] = connection
        try:
            with connection.begin():
                if not _is_current(connection, config):
                    command.upgrade(config, "head")
        finally:
            connection.invalidate()  # never back into the pool with its foreign keys off


def require_current(database: Database) -> None:
    """For work that must leave the database as it is."""
    with database.reading() as session:
        if not _is_current(session.connection(), _config()):
            raise ServiceError(
                "database_not_current",
                f"{database.location} is not a Namu database, or an older Namu wrote it. "
                "`namu serve` brings an older one up to date.",
            )


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    return config


def _is_current(connection: Connection, config: Config) -> bool:
    newest_first = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision is not None and revision not in newest_first:
        raise ServiceError(
            "database_too_new",
            f"A newer Namu wrote this database: its revision is {revision}, and this Namu knows them up to "
            f"{newest_first[0]}. Upgrade to use it.",
        )
    return revision == newest_first[0]
