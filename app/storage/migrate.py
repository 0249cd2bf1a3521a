"""Brings a database up to the tables that this version of the code expects."""

from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from app.errors import ServiceError
from app.storage.database import Database


def migrate(database: Database) -> None:
    config = Config()
    config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    with database.write_engine.connect() as connection:
        if database.is_sqlite:
            # SQLite alters a table by dropping and copying it, which would cascade into its children.
            # The pragma is ignored inside a transaction, so it goes straight to the driver.
            connection.connection.cursor().execute("PRAGMA foreign_keys = OFF")
        config.attributes["connection"] = connection
        try:
            with connection.begin():
                command.upgrade(config, "head")
        except CommandError as error:
            raise ServiceError(
                "database_too_new", f"A newer Namu wrote this database; upgrade to use it. ({error})"
            ) from error
        finally:
            connection.invalidate()  # never back into the pool with its foreign keys off
