"""`namu upload`, `list`, `promote`, `export`, `import` and `delete`"""

from typing import Any

import click

from app.cli.calls import Call, calling
from app.cli.options import COUNT, model_argument, option, reading_options, source, table_argument
from app.cli.reports import dataset_lines, model_lines
from app.cli.terminal import note, standard_output, table

commands = click.Group()

ROWS_LISTED = 50


@commands.command()
@table_argument
@option("--name -n", "NAME", "By default the file's.")
@reading_options
@calling
def upload(call: Call, file: str, name: str | None, reading: Any) -> None:
    """Store a file as a dataset, and print how it was read."""
    dataset = call.client.upload(source(file), name, **reading)
    call.report(dataset.json, *dataset_lines(dataset))


@commands.command("list")
@click.argument(
    "what", type=click.Choice(["models", "datasets", "searches"]), default="models", help="By default models."
)
@option("--name -n", "NAME", "Only this model's versions.")
@option("--limit", "N", f"Only the newest N.  [default: {ROWS_LISTED}; with --json, all]", type=COUNT)
@calling
def list_stored(call: Call, what: str, name: str | None, limit: int | None) -> None:
    """List the models, datasets or searches, the newest first."""
    if name is not None and what != "models":
        raise click.BadParameter("only models are listed by name.", param_hint="--name")
    is_capped = limit is None and not call.as_json
    if is_capped:
        limit = ROWS_LISTED + 1  # the last one only tells that there are more
    items: list[Any]
    rows: list[list[object]]
    if what == "models":
        items = call.client.models(name, limit=limit)
        header = ["model", "aliases", "status", "algorithm", "target", "score"]
        rows = [[m.ref, ",".join(m.aliases), m.status, m.algorithm, m.target, m.score] for m in items]
    elif what == "datasets":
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
    if not items:
        call.report([], f"There are no {what}." if name is None else f"No model is named {name!r}.")
        return
    lines = table([*header, "created"], dated[:ROWS_LISTED] if is_capped else dated)
    call.report([each.json for each in items], *lines)
    if is_capped and len(items) > ROWS_LISTED:
        note(f"These are the newest {ROWS_LISTED}; --limit shows more.")


@commands.command()
@model_argument
@option("--alias", "NAME", "The alias to move.", default="production", show_default=True)
@calling
def promote(call: Call, ref: str, alias: str) -> None:
    """Put a version in production, or point another alias at it."""
    model = call.client.promote(ref, alias)
    call.report(model.json, f"{model.name}@{alias} is now {model.ref}.")


@commands.command()
@model_argument
@click.argument("output", help="A .namu, .onnx, .sql or .py file; - is standard output.")
@option("--format -f", "NAME", "namu, onnx, sql or python, whatever the ending.")
@calling
def export(call: Call, ref: str, output: str, format: Any) -> None:
    """Write a model to a file: Namu's own, ONNX, SQL or Python."""
    if output == "-":
        with standard_output() as stream:
            call.client.export_model(ref, stream, format)
    else:
        call.client.export_model(ref, output, format)
        call.report_file(output)


@commands.command("import")
@click.argument("file", help="A .namu file; - is standard input.")
@option("--name -n", "NAME", "A name in use gets a new version.")
@calling
def import_model(call: Call, file: str, name: str | None) -> None:
    """Store an exported model as a new version."""
    model = call.client.import_model(source(file), name)
    call.report(model.json, *model_lines(model))


@commands.command()
@click.argument("ref", help="A model's id or NAME:VERSION.")
@option("--force", None, "Even if an alias points to the model.")
@option("--dataset", None, "REF is a dataset; its models stay.")
@option("--search", None, "REF is a search; its model stays.")
@option("--alias", "NAME", "Take only this alias off the model.")
@calling
def delete(call: Call, ref: str, force: bool, dataset: bool, search: bool, alias: str | None) -> None:
    """Delete a model's version, a dataset, a search or an alias."""
    if dataset + search + (alias is not None) > 1:
        raise click.UsageError("Give at most one of --dataset, --search and --alias.")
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
