"""The `namu` command. Each command imports what it needs, so that `--help` is quick."""

import typer

from app.cli import keys, operations

# Locals in a traceback could show the API key or a database password.
main = typer.Typer(name="namu", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
main.add_typer(operations.commands)
main.add_typer(keys.commands)


@main.callback()
def namu() -> None:
    """Train, store, serve and explain decision trees."""
