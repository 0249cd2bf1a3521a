"""`namu train`, `search` and `cancel`"""

import shlex
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.calls import Call, calling
from app.cli.options import FILE_HELP, ModelRef, Reading, assignments, given, option, source, value_of
from app.cli.reports import model_lines, params_text
from app.cli.terminal import table

if TYPE_CHECKING:
    from app.client import Client, Model

commands = typer.Typer()

CANDIDATES_SHOWN = 5


@dataclass
class Training:
    target: Annotated[str, option("COLUMN", "The column to predict.", "--target", "-t")]
    file: Annotated[str | None, typer.Argument(metavar="FILE", help=FILE_HELP)] = None
    dataset: Annotated[str | None, option("NAME", "A stored dataset, in place of a file.")] = None
    name: Annotated[str | None, option("NAME", "A name in use gets a new version.", "--name", "-n")] = None
    algorithm: Annotated[
        str | None,
        option(
            "NAME",
            "tree (the default), id3, random_forest, extra_trees, gradient_boosting or logistic.",
            "--algorithm",
            "-a",
        ),
    ] = None
    param: Annotated[
        list[str] | None, option("NAME=VALUE", "Such as max_depth=3; repeatable.", "--param", "-p")
    ] = None
    task: Annotated[str | None, option("KIND", "classification or regression; by default inferred.")] = None
    feature: Annotated[list[str] | None, option("COLUMN", "Use these columns only; repeatable.")] = None
    ignore: Annotated[list[str] | None, option("COLUMN", "Leave this column out; repeatable.")] = None
    weight: Annotated[str | None, option("COLUMN", "A column of row weights.")] = None
    class_name: Annotated[list[str] | None, option("LABEL=NAME", "A display name; repeatable.")] = None
    threshold: Annotated[
        str | None, option("VALUE", "For two classes: a probability, or a metric to choose it by.")
    ] = None
    test_size: Annotated[
        str | None, option("SIZE", "The share or count of rows to hold out; 0 for none.  [default: 0.25]")
    ] = None
    test_seed: Annotated[int | None, option("N", "Draws the held-out rows.  [default: 0]")] = None
    stratify: Annotated[bool | None, typer.Option(help="Whether they keep the classes' shares.")] = None
    cv: Annotated[int | None, option("FOLDS", "Cross-validate on the training part.")] = None
    wait: Annotated[bool, typer.Option(help="Whether to wait until it is ready.")] = True

    def data(self, client: "Client") -> Any:
        if (self.file is None) == (self.dataset is None):
            raise typer.BadParameter("give a FILE or --dataset, one of the two.")
        return client.get_dataset(self.dataset or "") if self.file is None else source(self.file)

    def options(self) -> Any:
        size = None if self.test_size is None else value_of(self.test_size)
        holdout = given(test_size=size, seed=self.test_seed, stratify=self.stratify)
        threshold = None if self.threshold is None else value_of(self.threshold)
        return {"holdout": None if size == 0 else holdout} | given(
            name=self.name,
            algorithm=self.algorithm,
            params={name: value_of(text) for name, text in assignments(self.param, "--param").items()},
            task=self.task,
            features=self.feature,
            ignore=self.ignore,
            weight=self.weight,
            class_names=assignments(self.class_name, "--class-name"),
            threshold={"metric": threshold} if isinstance(threshold, str) else threshold,
            cv=self.cv,
            wait=self.wait,
        )


@commands.command()
@calling
def train(call: Call, reading: Reading, training: Training) -> None:
    """Train a model on a file, and print its metrics.

    Ctrl-C cancels the training.
    """
    options = training.options() | {"read": reading.options()}
    model = call.client.train(training.data(call.client), training.target, **options)
    call.report(model.json, *model_lines(model), *_next_step(model))


@commands.command()
@calling
def search(
    call: Call,
    reading: Reading,
    training: Training,
    space: Annotated[
        list[str],
        option(
            "NAME=VALUES",
            "Such as max_depth=3,5,none or max_depth=range:1:9; with --draws also uniform:LOW:HIGH, "
            "loguniform:LOW:HIGH and randint:LOW:HIGH. Repeatable.",
            "--space",
            "-s",
        ),
    ],
    scoring: Annotated[str | None, option("METRIC", "By default accuracy or r2.")] = None,
    draws: Annotated[int | None, option("N", "Try this many at random, in place of the grid.")] = None,
    seed: Annotated[int | None, option("N", "Of the draws.  [default: 0]")] = None,
) -> None:
    """Train with the parameters that cross-validate best.

    Ctrl-C cancels the search.
    """
    values = {name: _values_of(text) for name, text in assignments(space, "--space").items()}
    strategy = "grid" if draws is None else "random"
    options = training.options() | given(scoring=scoring, strategy=strategy, n_iter=draws, seed=seed)
    client = call.client
    found = client.search(training.data(client), training.target, values, read=reading.options(), **options)
    if found.status != "ready" or found.model_id is None:
        call.report(found.json, f"Search {found.id} is {found.status}; see `namu list searches`.")
        return
    best, model = client.candidates(found, limit=CANDIDATES_SHOWN), client.get_model(found.model_id)
    rows = [[each["rank"], each["mean"], each["std"], params_text(each["params"])] for each in best]
    call.report(
        found.json | {"model": model.json},
        f"The best of {found.n_candidates:,} candidates:",
        *table(["rank", found.scoring, "std", "parameters"], rows),
        "",
        *model_lines(model),
        *_next_step(model),
    )


@commands.command()
@calling
def cancel(call: Call, ref: ModelRef) -> None:
    """Stop a model's training or search."""
    model = call.client.cancel(call.client.get_model(ref))
    call.report(model.json, f"{model.ref} is {model.status}.")
    if model.status != "cancelled":
        raise typer.Exit(1)


def _values_of(text: str) -> Any:
    if isinstance(whole := value_of(text), list | dict):
        return whole
    kind, *bounds = text.split(":")
    return (
        {kind: list(map(value_of, bounds))}
        if bounds
        else [value_of(each.strip()) for each in text.split(",")]
    )


def _next_step(model: "Model") -> list[str]:
    ref = shlex.quote(model.ref)
    if model.status != "ready":
        return [f"Follow it with: namu show {ref}"]
    if "production" in model.aliases:
        return ["", f"Predict with: namu predict {shlex.quote(model.name)} FILE"]
    return ["", f"It is not in production. Put it there with: namu promote {ref}"]
