"""`namu show`, `draw`, `rules`, `importance` and `explain`"""

from typing import TYPE_CHECKING, Any

import click

from app.cli.calls import Call, calling
from app.cli.options import COUNT, given, model_argument, option, reading_options, source, table_argument
from app.cli.reports import model_lines, params_text
from app.cli.terminal import note, shown, table

if TYPE_CHECKING:
    from app.client.results import Explanation

commands = click.Group()

index_option = option("--index", "N", "Which tree of several.", type=int, default=0, show_default=True)
BAR_CELLS = 30


@commands.command()
@model_argument
@option("--depth -d", "N", "Leave out deeper nodes.", default=3, show_default=True)
@index_option
@calling
def show(call: Call, ref: str, depth: int, index: int) -> None:
    """Print a model's metrics and its tree."""
    model = call.client.get_model(ref)
    lines = [*model_lines(model), "", f"Parameters: {params_text(given(**model.params))}"]
    lines += [f"Warning: {each['message']}" for each in model.warnings]
    if model.status != "ready":
        call.report(model.json, *lines)
    elif model.algorithm == "logistic":
        call.report(model.json, *lines, "", *_coefficient_lines(model.json["coefficients"]))
    elif call.as_json:
        call.report(model.json | {"nodes": call.client.nodes(model, index=index, max_depth=depth)})
    else:
        call.report(None, *lines, "", *call.client.tree(model, index=index, max_depth=depth).splitlines())


@commands.command()
@model_argument
@click.argument("output", help="An .svg, .png, .dot, .txt or .json file.")
@option("--depth -d", "N", "Leave out deeper nodes.", type=int)
@index_option
@calling
def draw(call: Call, ref: str, output: str, depth: int | None, index: int) -> None:
    """Write a picture of a model's tree."""
    call.client.draw(ref, output, index=index, max_depth=depth)
    call.report_file(output)


@commands.command()
@model_argument
@option("--collapse", None, "Merge branches whose leaves agree.")
@option("--limit", "N", "Only the N widest.", type=COUNT)
@index_option
@calling
def rules(call: Call, ref: str, collapse: bool, limit: int | None, index: int) -> None:
    """Print a tree as IF/THEN rules, the widest first."""
    model = call.client.get_model(ref)
    found = call.client.rules(model, index=index, collapse=collapse, limit=limit)
    if model.algorithm not in ("tree", "id3"):
        note(f"These are the rules of tree {index} alone; --index picks another.")
    columns: list[Any] = ["n_samples", "support", "confidence", "text"]
    if all(rule["confidence"] is None for rule in found):
        columns.remove("confidence")
    titles = [{"n_samples": "rows", "text": "rule"}.get(column, column) for column in columns]
    call.report(found, *table(titles, [list(map(rule.get, columns)) for rule in found]))


@commands.command()
@model_argument
@option("--method", "NAME", "impurity (the default), permutation or shap.", default="impurity")
@option("--dataset", "NAME", "The rows to use, in place of the model's own.")
@calling
def importance(call: Call, ref: str, method: Any, dataset: str | None) -> None:
    """Rank a model's features."""
    items = call.client.importances(ref, method, dataset=dataset)
    largest = max(each["importance"] for each in items)
    bars = ["█" * round(BAR_CELLS * each["importance"] / largest) if largest > 0 else "" for each in items]
    rows = [[each["feature"], each["importance"], bar] for each, bar in zip(items, bars, strict=True)]
    call.report(items, *table(["feature", method, ""], rows))


@commands.command()
@model_argument
@table_argument
@option("--class label", "LABEL", "By default the predicted one.")
@option("--top", "N", "Features to print for each row.", type=COUNT, default=5, show_default=True)
@reading_options
@calling
def explain(call: Call, ref: str, file: str, label: str | None, top: int, reading: Any) -> None:
    """Say why each row of a file gets its prediction."""
    items = call.client.explain(ref, source(file), label=label, **reading)
    rows = [] if call.as_json else enumerate(items, 1)
    call.report(items, *(line for number, item in rows for line in _explanation_lines(number, item, top)))


def _explanation_lines(number: int, item: "Explanation", top: int) -> list[str]:
    ranked = sorted(item["contributions"].items(), key=lambda pair: -abs(pair[1]))
    ranked = [(feature, amount) for feature, amount in ranked if amount]
    rest = [(f"{len(ranked) - top} more", sum(amount for _, amount in ranked[top:]))] if ranked[top:] else []
    output = item["scale"].replace("_", "-") + ("" if item["class"] is None else f" of {item['class']}")
    terms = [("base value", item["base_value"]), *ranked[:top], *rest, (f"= {output}", item["output"])]
    lines = table(["", ""], [[amount, name] for name, amount in terms])[1:]
    if item["path"]:
        lines.append(f"Path in tree 0: {'; '.join(step['text'] for step in item['path'])}")
    return [f"Row {number}: {shown(item['prediction'])}", *(f"  {line}" for line in lines), ""]


def _coefficient_lines(coefficients: list[dict[str, Any]]) -> list[str]:
    rows = [["intercept", *(each["intercept"] for each in coefficients)]]
    for terms in zip(*(each["terms"] for each in coefficients), strict=True):
        name = "{feature}, standardised" if terms[0]["level"] is None else "{feature} = {level}"
        rows.append([name.format(**terms[0]), *(term["coefficient"] for term in terms)])
    return table(["term", *(each["class"] for each in coefficients)], rows)
