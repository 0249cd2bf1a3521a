"""The commands that run the service."""

from typing import Annotated

import typer

from app.errors import ServiceError

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="How many processes answer HTTP requests.")] = 1,
) -> None:
    """Migrate the database, warm up, serve the API and run training jobs."""
    from app import server

    try:
        server.serve(host, port, workers)
    except ServiceError as error:
        typer.echo(f"Cannot start: {error}", err=True)
        raise typer.Exit(1) from error
