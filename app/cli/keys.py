"""`namu key`"""

import typer

commands = typer.Typer(name="key", help="Manage the service's keys.", no_args_is_help=True)
