"""The rows on which a model's behaviour is measured. Only worker processes import this module."""

import io
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from app.models.labelled import labelled_rows
from app.models.planning import holdout_of
from app.models.schemas import Recipe
from app.predictions.cache import ServedModel
from app.tables import ReadOptions, Table, Upload, read_for_model
from engine.data.encode import encode
from engine.data.examples import Examples
from engine.errors import InputError, Notice, quoted
from engine.explain.spelling import counted
from engine.selection.metrics import Scores
from engine.selection.splitting import holdout_rows

_NO_HOLDOUT = Notice(
    "no_holdout",
    "The model has no held-out rows, so these are the rows that it trained on, where a feature that it only "
    "memorised also looks important. Pass the dataset_id of other rows, or train with a holdout.",
)


@dataclass(frozen=True)
class Rows:
    examples: Examples  # under the model's features and classes
    source: Literal["test", "training", "dataset"]
    notices: list[Notice]

    def at_most(self, n_rows: int, seed: int) -> "Rows":
        if len(self.examples) <= n_rows:
            return self
        drawn = np.random.default_rng(seed).choice(len(self.examples), n_rows, replace=False)
        return replace(self, examples=self.examples.take(np.sort(drawn)))


def own_rows(served: ServedModel, recipe: Recipe, table: Table, held_out: bool) -> Rows:
    """From the model's own dataset, with the weights that it trained under."""
    examples = labelled_rows(table, recipe.target, recipe.task, recipe.weight).examples(
        list(served.needs.wanted)
    )
    if not held_out:
        return Rows(examples.under(served.model.features), "dataset", [])
    holdout = holdout_of(recipe)
    if holdout and len(test := holdout_rows(examples, holdout)[0].test):
        return Rows(examples.take(test).under(served.model.features), "test", [])
    return Rows(examples.under(served.model.features), "training", [_NO_HOLDOUT])


def same_test_rows(
    served: ServedModel, recipe: Recipe, table: Table, tested: dict[str, Any] | None
) -> Rows | None:
    """The held-out rows, if this is the training table uploaded again: then they give the stored score."""
    if not tested or table.format.columns != served.metadata.table_format.columns:
        return None
    try:
        rows = own_rows(served, recipe, table, held_out=True)
    except InputError:  # the training table gave none
        return None
    test, loss = rows.examples, "log_loss" if served.model.classes else "rmse"
    if (len(test), test.classes) != (tested.get("n_rows"), served.model.classes):
        return None
    scores = Scores(test.target, served.predictor.outputs(test.values), test.classes, test.weights)
    return rows if scores.metric(loss) == tested.get(loss) else None


def other_rows(served: ServedModel, table: Table, labelled: bool) -> Rows:
    """Every row of any dataset, its columns bound as for a prediction. Unless `labelled`, the target is 0."""
    model, target = served.model, served.metadata.target
    needs = replace(served.needs, wanted=[*served.needs.wanted, *([target] if labelled else [])])
    bound = read_for_model(_as_upload(table), ReadOptions(), needs)
    notices = [notice for notice in bound.warnings if notice.code != "extra_columns"]
    frame, answers = bound.frame, np.zeros(bound.frame.height)
    if labelled:
        rows = labelled_rows(bound, target, model.task, None)
        frame, notices = rows.frame, notices + rows.notices
        positions = {label: position for position, label in enumerate(model.classes or ())}
        labels = rows.target.to_list()
        answers = np.array([positions.get(label) for label in labels] if positions else labels, np.float64)

    known = ~np.isnan(answers)
    if not known.any():
        raise InputError(
            "unknown_class", f"No row of the dataset has a {quoted(target)} that the model knows."
        )
    if not known.all():
        message = f"Left out {counted(int((~known).sum()), 'row')} of a class that the model does not know."
        notices.append(Notice("unknown_class", message))
    values, unseen = encode(frame, model.features)
    examples = Examples(model.features, values[known], answers[known], model.classes, None)
    return Rows(examples, "dataset", notices + unseen)


def _as_upload(table: Table) -> Upload:
    """Its types were inferred with no model in view: a column of only Yes and No may be the model's text."""
    columns = table.frame.to_dict()
    for column in table.format.columns:
        if column.labels:
            columns[column.name] = pl.Series(column.labels).gather(columns[column.name].cast(pl.UInt32))
    stream = io.BytesIO()
    pl.DataFrame(columns).write_ipc(stream)
    return Upload(stream.getvalue())
