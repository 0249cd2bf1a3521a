"""Answering a table with a model. Inputs bind by name, under the types and levels the model stores."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import IO, Any

from app.models.labelled import labelled_rows
from app.predictions.all_warnings import AllWarnings
from app.predictions.answering import answer
from app.predictions.binding import JSON_STARTS, Bound, bind_plain_json, bind_table, bind_upload
from app.predictions.cache import ServedModel
from app.predictions.replies import ReplyFormat, Scored, reply_of, write_json, write_table
from app.predictions.schemas import EvaluateOptions, PredictOptions, ScoringOptions
from app.schemas import as_messages
from app.tables import Upload, read_for_model, read_in_blocks
from app.tables.json_tables import json_column
from app.tables.table import Ids
from engine.data.encode import encode
from engine.errors import InputError, Notice
from engine.selection import metrics

_OUTPUTS_A_BLOCK = 1 << 18


def predict(served: ServedModel, upload: Upload, options: PredictOptions) -> dict[str, Any]:
    """A `Predictions` reply to a table that is held whole."""
    bound = bind_upload(served, upload, options)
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
    warnings = AllWarnings(served.model.features)
    step = max(1, _OUTPUTS_A_BLOCK // served.n_outputs)

    def scored(bound: Bound, ids: Ids | None = None) -> Scored:
        return Scored(answer(served, bound, options.threshold, options.interval), ids)

    def blocks() -> Generator[Scored, None, None]:
        if plain := _plain_json(served, file, options):
            warnings.add(plain.notices)
            yield from (scored(Bound(plain.values[rows])) for rows in _spans(len(plain.values), step))
            return
        needs = replace(served.needs, id_column=options.id_column)
        with closing(read_in_blocks(file, content_type, options, needs)) as tables:
            for table in tables:
                warnings.add(table.warnings)
                ids = table.ids
                if isinstance(ids, list) and form != "json":  # a table's column has one type
                    ids = json_column(options.id_column or "", ids).values
                for rows in _spans(table.frame.height, step):
                    bound = bind_table(served, part := replace(table, frame=table.frame[rows]))
                    warnings.add_unseen(part.frame, bound.unseen)
                    yield scored(bound, None if ids is None else ids[rows])

    with closing(blocks()) as answers:
        if form == "json":
            write_json(served, answers, warnings.notices, reply)
        else:
            write_table(served, answers, options.id_column, form, reply)
    return warnings.notices()


def _plain_json(served: ServedModel, file: IO[bytes], options: ScoringOptions) -> Bound | None:
    """It leaves the file at its start."""
    is_json = file.read(1) in JSON_STARTS
    file.seek(0)
    if not is_json or options.id_column is not None or options.changes_reading:
        return None
    data = file.read()
    file.seek(0)
    return bind_plain_json(served, data)


def _spans(n_rows: int, step: int) -> list[slice]:
    """At least one, so that an empty table is answered too."""
    return [slice(start, start + step) for start in range(0, n_rows or 1, step)]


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
