"""`namu key`"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from app.cli.operations import opened_to
from app.cli.options import option
from app.errors import ServiceError

if TYPE_CHECKING:
    from app.access.keys import Role
    from app.storage.database import Database

key = click.Group("key", help="Manage the service's keys.")

predict_option = option("--predict", None, "The key that is only good for predictions.")


@key.command()
@predict_option
def reset(predict: bool) -> None:
    """Make a key and show it, this once. The old one stops working, on running servers too."""
    from app.access.keys import reset_key

    with _stored_key(predict) as (database, role):
        click.echo(reset_key(database, role))
    click.echo("This key is not shown again. Callers send Authorization: Bearer KEY.", err=True)


@key.command()
@predict_option
def remove(predict: bool) -> None:
    """Forget a key. With no key left, the service is open to this machine and closed to any other."""
    from app.access.keys import remove_key

    with _stored_key(predict) as (database, role):
        click.echo(
            "The key is removed." if remove_key(database, role) else "No such key was stored.", err=True
        )


@contextmanager
def _stored_key(predict: bool) -> Iterator[tuple["Database", "Role"]]:
    from app.access.keys import VARIABLES, configured_keys
    from app.storage.migrate import migrate

    role: Role = "predict" if predict else "full"
    with opened_to("change the key") as (settings, database):
        if role in configured_keys(settings):
            raise ServiceError("key_in_settings", f"{VARIABLES[role]} sets it. Change that, and restart.")
        click.echo(f"Database: {database.location}", err=True)  # the key alone goes to standard output
        migrate(database)
        yield database, role
