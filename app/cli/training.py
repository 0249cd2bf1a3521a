"""`namu train`, `search` and `cancel`"""

import shlex
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from app.cli.calls import FAILED, Call, calling
from app.cli.options import (
    FILE_HELP,
    assignments,
    given,
    member_of,
    model_argument,
    option,
    reading_options,
    source,
    together,
)
from app.cli.reports import model_lines, params_text
from app.cli.terminal import table

if TYPE_CHECKING:
    from app.client import Client, Model

commands = click.Group()

CANDIDATES_SHOWN = 5

_training = member_of("training")
training_options = together(
    click.argument("file", required=False, help=FILE_HELP),
    option("--target -t", "COLUMN", "The column to predict.", required=True),
    option("--dataset", "NAME", "A stored dataset, in place of a file."),
    _training("--name -n", "NAME", "A name in use gets a new version."),
    _training(
        "--algorithm -a",
        "NAME",
        "tree (the default), id3, random_forest, extra_trees, gradient_boosting or logistic.",
    ),
    _training("--param -p params", "NAME=VALUE", "Such as max_depth=3; repeatable.", multiple=True),
    _training("--task", "KIND", "classification or regression; by default inferred."),
    _training("--feature features", "COLUMN", "Use these columns only; repeatable.", multiple=True),
    _training("--ignore", "COLUMN", "Leave this column out; repeatable.", multiple=True),
    _training("--weight", "COLUMN", "A column of row weights."),
    _training("--class-name class_names", "LABEL=NAME", "A display name; repeatable.", multiple=True),
    _training("--threshold", "VALUE", "For two classes: a probability, or a metric to choose it by."),
    _training("--test-size", "SIZE", "The share or count of rows to hold out; 0 for none.  [default: 0.25]"),
    _training("--test-seed", "N", "Draws the held-out rows.  [default: 0]", type=int),
    _training("--stratify/--no-stratify", None, "Whether they keep the classes' shares."),
    _training("--cv", "FOLDS", "Cross-validate on the training part.", type=int),
    _training("--wait/--no-wait", None, "Whether to wait until it is ready.  [default: wait]"),
)


@commands.command()
@training_options
@reading_options
@calling
def train(
    call: Call, file: str | None, dataset: str | None, target: str, training: Any, reading: Any
) -> None:
    """Train a model on a file, and print its metrics.

    Ctrl-C cancels the training.
    """
    options = _as_options(**training)
    model = call.client.train(_data(call.client, file, dataset), target, read=reading, **options)
    call.report(model.json, *model_lines(model), *_next_step(model))


@commands.command()
@option(
    "--space -s",
    "NAME=VALUES",
    "Such as max_depth=3,5,none or max_depth=range:1:9; with --draws also uniform:LOW:HIGH, "
    "loguniform:LOW:HIGH and randint:LOW:HIGH. Repeatable.",
    multiple=True,
    required=True,
)
@_training("--scoring", "METRIC", "By default accuracy or r2.")
@_training("--draws n_iter", "N", "Try this many at random, in place of the grid.", type=int)
@_training("--seed", "N", "Of the draws.  [default: 0]", type=int)
@training_options
@reading_options
@calling
def search(
    call: Call,
    file: str | None,
    dataset: str | None,
    target: str,
    space: list[str],
    training: Any,
    reading: Any,
) -> None:
    """Train with the parameters that cross-validate best.

    Ctrl-C cancels the search.
    """
    from app.typed_values import values_of

    if "seed" in training and "n_iter" not in training:
        raise click.UsageError("--seed goes with --draws. For the held-out rows, give --test-seed.")
    values = {name: values_of(text) for name, text in assignments(space, "--space").items()}
    options = _as_options(**training, strategy="random" if "n_iter" in training else "grid")
    client = call.client
    found = client.search(_data(client, file, dataset), target, values, read=reading, **options)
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
@model_argument
@calling
def cancel(call: Call, ref: str) -> None:
    """Stop a model's training or search."""
    model = call.client.cancel(ref)
    call.report(model.json, f"{model.ref} is {model.status}.")
    if model.status != "cancelled":
        sys.exit(FAILED)


def _data(client: "Client", file: str | None, dataset: str | None) -> Any:
    if (file is None) == (dataset is None):
        raise click.UsageError("Give a FILE or --dataset, one of the two.")
    return client.get_dataset(dataset or "") if file is None else source(file)


def _as_options(
    params: Iterable[str] = (),
    class_names: Iterable[str] = (),
    threshold: str = "none",
    test_size: str | None = None,
    test_seed: int | None = None,
    stratify: bool | None = None,
    **unchanged: Any,
) -> Any:
    """The flags, as the client's keyword arguments."""
    from app.typed_values import value_of

    size = None if test_size is None else value_of(test_size)
    holds_out = test_size is None or size not in (0, None)
    cut = value_of(threshold)
    return unchanged | {
        "params": {name: value_of(text) for name, text in assignments(params, "--param").items()},
        "class_names": assignments(class_names, "--class-name"),
        "threshold": {"metric": cut} if isinstance(cut, str) else cut,
        "holdout": given(test_size=size, seed=test_seed, stratify=stratify) if holds_out else None,
    }


def _next_step(model: "Model") -> list[str]:
    ref = shlex.quote(model.ref)
    if model.status != "ready":
        return [f"Follow it with: namu show {ref}"]
    if "production" in model.aliases:
        return ["", f"Predict with: namu predict {shlex.quote(model.name)} FILE"]
    return ["", f"It is not in production. Put it there with: namu promote {ref}"]
