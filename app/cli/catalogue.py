"""`namu upload`, `list`, `promote`, `export`, `import` and `delete`"""

from enum import StrEnum
from typing import Annotated, Any

import typer

from app.cli.calls import Call, calling
from app.cli.options import ModelRef, Reading, TableFile, option, source
from app.cli.reports import dataset_lines, model_lines
from app.cli.terminal import standard_output, table

commands = typer.Typer()


class Collection(StrEnum):
    models = "models"
    datasets = "datasets"
    searches = "searches"


@commands.command()
@calling
def upload(
    call: Call,
    reading: Reading,
    file: TableFile,
    name: Annotated[str | None, option("NAME", "By default the file's.", "--name", "-n")] = None,
) -> None:
    """Store a file as a dataset, and print how it was read."""
    dataset = call.client.upload(source(file), name, **reading.options())
    call.report(dataset.json, *dataset_lines(dataset))


@commands.command("list")
@calling
def list_stored(
    call: Call,
    what: Annotated[Collection, typer.Argument(help="What to list.")] = Collection.models,
    name: Annotated[str | None, option("NAME", "Only this model's versions.", "--name", "-n")] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the newest N.")] = None,
) -> None:
    """List the models, datasets or searches, the newest first."""
    if name is not None and what != Collection.models:
        raise typer.BadParameter("only models are listed by name.", param_hint="--name")
    items: list[Any]
    rows: list[list[object]]
    if what == Collection.models:
        items = call.client.models(name, limit=limit)
        header = ["model", "aliases", "status", "algorithm", "target", "score"]
        rows = [[m.ref, ",".join(m.aliases), m.status, m.algorithm, m.target, m.score] for m in items]
    elif what == Collection.datasets:
        items = call.client.datasets(limit=limit)
        header = ["dataset", "id", "rows", "columns"]
        rows = [[d.name, d.id, d.n_rows, len(d.columns)] for d in items]
    else:
        items = call.client.searches(limit=limit)
        header = ["search", "id", "status", "candidates", "scoring", "best"]
        rows = [[s.name, s.id, s.status, s.n_candidates, s.scoring, s.best_score] for s in items]
    dated = [
        [*row, f"{each.created_at.astimezone():%Y-%m-%d %H:%M}"]
        for row, each in zip(rows, items, strict=True)
    ]
    lines = table([*header, "created"], dated) if items else [f"There are no {what}."]
    call.report([each.json for each in items], *lines)


@commands.command()
@calling
def promote(
    call: Call,
    ref: ModelRef,
    alias: Annotated[str, option("NAME", "The alias to move.")] = "production",
) -> None:
    """Put a version in production, or point another alias at it."""
    model = call.client.promote(ref, alias)
    call.report(model.json, f"{model.name}@{alias} is now {model.ref}.")


@commands.command()
@calling
def export(
    call: Call,
    ref: ModelRef,
    output: Annotated[
        str, typer.Argument(metavar="OUTPUT", help="A .namu, .onnx, .sql or .py file; - is standard output.")
    ],
    format: Annotated[
        str | None, option("NAME", "namu, onnx, sql or python, whatever the ending.", "--format", "-f")
    ] = None,
) -> None:
    """Write a model to a file: Namu's own, ONNX, SQL or Python."""
    chosen: Any = format
    if output == "-":
        with standard_output() as stream:
            call.client.export_model(ref, stream, chosen)
    else:
        call.client.export_model(ref, output, chosen)
        call.report_file(output)


@commands.command("import")
@calling
def import_model(
    call: Call,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A .namu file; - is standard input.")],
    name: Annotated[str | None, option("NAME", "A name in use gets a new version.", "--name", "-n")] = None,
) -> None:
    """Store an exported model as a new version."""
    model = call.client.import_model(source(file), name)
    call.report(model.json, *model_lines(model))


@commands.command()
@calling
def delete(
    call: Call,
    ref: Annotated[str, typer.Argument(metavar="REF", help="A model's id or NAME:VERSION.")],
    force: Annotated[bool, typer.Option("--force", help="Even if an alias points to the model.")] = False,
    dataset: Annotated[bool, typer.Option("--dataset", help="REF is a dataset; its models stay.")] = False,
    search: Annotated[bool, typer.Option("--search", help="REF is a search; its model stays.")] = False,
    alias: Annotated[str | None, option("NAME", "Take only this alias off the model.")] = None,
) -> None:
    """Delete a model's version, a dataset, a search or an alias."""
    if dataset + search + (alias is not None) > 1:
        raise typer.BadParameter("give at most one of --dataset, --search and --alias.")
    if dataset:
        call.client.delete_dataset(ref)
    elif search:
        call.client.delete_search(ref)
    elif alias is not None:
        call.client.remove_alias(ref, alias)
    else:
        call.client.delete_model(ref, force=force)
    deleted = ref if alias is None else f"the alias {alias} of {ref}"
    call.report({"deleted": deleted}, f"Deleted {deleted}.")
