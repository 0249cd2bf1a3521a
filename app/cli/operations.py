"""The commands that run the service and look after its database."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from app.cli.calls import FAILED, INTERRUPTED
from app.cli.options import COUNT, option
from app.errors import ServiceError

if TYPE_CHECKING:
    from app.settings import Settings
    from app.storage.database import Database

commands = click.Group()


@commands.command(context_settings={"show_default": True})
@option("--host", "ADDRESS", "The address to listen on.", default="127.0.0.1")
@option("--port", "N", "The port to listen on.", type=click.IntRange(0, 65535), default=8000)
@option("--workers", "N", "How many processes answer HTTP requests.", type=COUNT, default=1)
def serve(host: str, port: int, workers: int) -> None:
    """Serve the API and the pages, and run training jobs."""
    from app import server

    with opened_to("start") as (settings, database):
        server.serve(settings, database, host, port, workers)


@commands.command()
def worker() -> None:
    """Run jobs, for the servers that share NAMU_DATABASE_URL."""
    from app import server

    with opened_to("start") as (settings, database):
        server.work(settings, database)


@commands.command()
@click.argument("file", type=Path, help="A file that does not exist yet.")
def backup(file: Path) -> None:
    """Copy the database, SQLite or PostgreSQL, to a SQLite file. The service may be running."""
    from app.storage.backup import back_up

    with opened_to("back up") as (_, database):
        back_up(database, file)
        click.echo(f"Backed up {database.location} to {file}.")


@commands.command()
@click.argument("file", type=Path, help="A backup, or any SQLite file of Namu's.")
def restore(file: Path) -> None:
    """Copy a backup into a new database, SQLite or PostgreSQL."""
    from app.storage import backup

    with opened_to("restore") as (_, database):
        backup.restore(file, database)
        click.echo(f"Restored {file} to {database.location}.")


@contextmanager
def opened_to(purpose: str) -> Iterator[tuple["Settings", "Database"]]:
    """The settings and their database. What is wrong with either ends the command with a plain message."""
    from pydantic import ValidationError
    from sqlalchemy.exc import SQLAlchemyError

    from app.settings import Settings
    from app.storage.database import Database

    def give_up(reason: object) -> NoReturn:
        click.echo(f"Cannot {purpose}: {reason}", err=True)
        sys.exit(FAILED)

    try:
        settings = Settings()
        database = Database(settings.database_url)
    except ValidationError as error:
        give_up(" ".join(f"NAMU_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors()))
    except (SQLAlchemyError, ValueError):  # the parser's own words may quote the password
        give_up(
            "NAMU_DATABASE_URL is not a URL like sqlite:///namu.db or postgresql://user:password@host/name."
        )
    except ImportError:
        give_up("PostgreSQL's driver is not installed. In a clone, run: pip install '.[postgres]'")
    except ServiceError as error:
        give_up(error)
    try:
        with closing(database):
            yield settings, database
    except SQLAlchemyError as error:
        give_up(f"{getattr(error, 'orig', error)} (NAMU_DATABASE_URL names {database.location})")
    except (ServiceError, OSError) as error:
        give_up(error)
    except KeyboardInterrupt:  # which Click would count as a failure
        sys.exit(INTERRUPTED)
