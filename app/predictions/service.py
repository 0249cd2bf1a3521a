"""Answering a table with a model. Inputs bind by name, under the types and levels the model stores."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import IO, Any

import polars as pl

from app.models.labelled import labelled_rows
from app.predictions.answering import answer
from app.predictions.binding import Bound, bind_plain_json, bind_table, bind_upload
from app.predictions.cache import ServedModel
from app.predictions.replies import ReplyFormat, Scored, reply_of, write_json, write_table
from app.predictions.schemas import EvaluateOptions, PredictOptions, ScoringOptions
from app.schemas import as_messages
from app.tables import Table, Upload, read_for_model, read_in_blocks
from app.tables.table import Ids
from engine.data.columns import Feature
from engine.data.encode import encode
from engine.errors import InputError, Notice
from engine.selection import metrics

_MOST_LEVELS_TOLD = 100_000  # of a feature: counting more distinct ones would take ever more memory


def predict(served: ServedModel, upload: Upload, options: PredictOptions) -> dict[str, Any]:
    """A `Predictions` reply to a table that is held whole."""
    return predict_bound(served, bind_upload(served, upload, options), options)


def predict_bound(served: ServedModel, bound: Bound, options: PredictOptions) -> dict[str, Any]:
    return reply_of(served, answer(served, bound, options.threshold, options.interval), bound.notices)


def score(
    served: ServedModel,
    file: IO[bytes],
    content_type: str | None,
    options: ScoringOptions,
    form: ReplyFormat,
    reply: IO[bytes],
) -> list[Notice]:
    """Writes the answers to a table of any length, holding a block of it at a time. Returns the warnings."""
    warnings = _Warnings(served.model.features)
    with closing(_bound_blocks(served, file, content_type, options, warnings)) as blocks:
        scored = (
            Scored(answer(served, bound, options.threshold, options.interval), ids) for bound, ids in blocks
        )
        if form == "json":
            write_json(served, scored, warnings.all, reply)
        else:
            write_table(served, scored, options.id_column, form, reply)
    return warnings.all()


def _bound_blocks(
    served: ServedModel,
    file: IO[bytes],
    content_type: str | None,
    options: ScoringOptions,
    warnings: "_Warnings",
) -> Generator[tuple[Bound, Ids | None], None, None]:
    if options.id_column is None and not options.changes_reading and file.read(1) in (b"{", b"["):
        file.seek(0)
        if bound := bind_plain_json(served, file.read()):
            warnings.notices |= dict.fromkeys(bound.notices)
            yield bound, None
            return
    file.seek(0)
    needs = served.needs if options.id_column is None else replace(served.needs, id_column=options.id_column)
    with closing(read_in_blocks(file, content_type, options, needs)) as tables:
        for table in tables:
            bound = bind_table(served, table)
            warnings.add(table, bound)
            yield bound, table.ids


class _Warnings:
    """Those of all of a table's blocks, as if it had been read whole."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._features = features
        self._unseen: dict[str, set[str]] = defaultdict(set)
        self.notices: dict[Notice, None] = {}

    def add(self, table: Table, bound: Bound) -> None:
        self.notices |= dict.fromkeys(table.warnings)
        for feature in self._features:
            if feature.name in bound.unseen and len(self._unseen[feature.name]) < _MOST_LEVELS_TOLD:
                levels = table.frame.get_column(feature.name).alias("").drop_nulls().unique()
                self._unseen[feature.name].update(level for level in levels if level not in feature.codes)

    def all(self) -> list[Notice]:
        notices = list(self.notices)
        for feature in self._features:
            if levels := self._unseen.get(feature.name):
                notices += encode(pl.DataFrame({feature.name: list(levels)}), [feature]).notices
        return notices


def evaluate(served: ServedModel, upload: Upload, options: EvaluateOptions) -> dict[str, Any]:
    model, target = served.model, served.metadata.target
    weight = served.metadata.weight if options.weighted else None
    if options.weighted and weight is None:
        raise InputError(
            "invalid_weight", "weighted=true needs a model that was trained with a weight column."
        )
    wanted = [*served.needs.wanted, target, *([] if weight is None else [weight])]
    table = read_for_model(upload, options, replace(served.needs, wanted=wanted))
    rows = labelled_rows(table, target, model.task, weight)
    encoded = encode(rows.frame, model.features)
    return {
        "model": served.identity,
        **metrics.evaluate(model, encoded.values, rows.target.to_numpy(), rows.weights),
        "warnings": as_messages([*table.warnings, *rows.notices, *encoded.notices]),
    }
