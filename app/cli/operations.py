"""The commands that run the service and look after its database."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from app.errors import ServiceError

if TYPE_CHECKING:
    from app.settings import Settings
    from app.storage.database import Database

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="How many processes answer HTTP requests.")] = 1,
) -> None:
    """Migrate the database, warm up, serve the API and run training jobs."""
    from app import server

    with opened_to("start") as (settings, database):
        server.serve(settings, database, host, port, workers)


@commands.command()
def worker() -> None:
    """Run the jobs of the servers that share NAMU_DATABASE_URL, and answer no requests."""
    from app import server

    with opened_to("start") as (settings, database):
        server.work(settings, database)


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="A file that does not exist yet.")]) -> None:
    """Copy the database, SQLite or PostgreSQL, to a SQLite file. The service may be running."""
    from app.storage.backup import back_up

    with opened_to("back up") as (_, database):
        back_up(database, file)
        typer.echo(f"Backed up {database.location} to {file}.")


@commands.command()
def restore(file: Annotated[Path, typer.Argument(help="A backup, or any SQLite file of Namu's.")]) -> None:
    """Copy a backup into the database, SQLite or PostgreSQL, which must be new."""
    from app.storage import backup

    with opened_to("restore") as (_, database):
        backup.restore(file, database)
        typer.echo(f"Restored {file} to {database.location}.")


@contextmanager
def opened_to(purpose: str) -> Iterator[tuple["Settings", "Database"]]:
    """The settings and their database. What is wrong with either ends the command with a plain message."""
    from pydantic import ValidationError
    from sqlalchemy.exc import SQLAlchemyError

    from app.settings import Settings
    from app.storage.database import Database

    def give_up(reason: object) -> NoReturn:
        typer.echo(f"Cannot {purpose}: {reason}", err=True)
        raise typer.Exit(1)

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
