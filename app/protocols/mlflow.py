"""MLflow's scoring requests, put as the tables that /predict takes."""

import re
from collections.abc import Sequence
from typing import Any

import orjson

from app.predictions import service as predictions
from app.predictions.cache import ServedModel
from app.predictions.schemas import PredictOptions
from app.protocols.bodies import parse_body
from app.protocols.schemas import DataframeSplit, Invocation
from app.tables import Upload
from engine.errors import InputError, listed, quoted
from engine.explain.spelling import counted

_FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*[{\[]")


def invoke(served: ServedModel, upload: Upload, options: PredictOptions) -> dict[str, Any]:
    """A `Predictions` reply, of which MLflow's clients read `predictions` and keep the rest as it is."""
    if is_json(upload):
        request = parse_body(upload.data, Invocation)
        upload = Upload(orjson.dumps(_as_table(request, served.needs.wanted)))
        if request.params:
            options = options.model_copy(update=request.params.model_dump(exclude_none=True))
    return predictions.predict(served, upload, options)


def is_json(upload: Upload) -> bool:
    media_type = (upload.content_type or "").lower()
    return "csv" not in media_type and _JSON_START.match(upload.data) is not None


def _as_table(request: Invocation, features: Sequence[str]) -> dict[str, Any]:
    match [rows for form in _FORMS if (rows := getattr(request, form)) is not None]:
        case [DataframeSplit() as frame]:
            return _of_split(frame, features)
        case [dict() as columns]:
            return _of_columns(columns)
        case [list() as rows] if rows and isinstance(rows[0], dict):
            return {"rows": rows}
        case [list() as rows]:
            return _of_array(rows, features)
    raise InputError("invalid_request", f"Send the rows in exactly one of the fields {listed(_FORMS)}.")


def _of_split(frame: DataframeSplit, features: Sequence[str]) -> dict[str, Any]:
    if frame.index is not None and len(frame.index) != len(frame.data):
        found = f"The index has {counted(len(frame.index), 'label')} for {counted(len(frame.data), 'row')}."
        raise InputError("ragged_row", f"{found} Give each row one, or leave the index out.")
    numbers = list(range(len(features)))  # what pandas calls the columns of a frame that was given no names
    is_unnamed = frame.columns is None or (
        frame.columns == numbers and {*map(str, numbers)}.isdisjoint(features)
    )
    return {"columns": features if is_unnamed else frame.columns, "data": frame.data}


def _of_columns(given: dict[str, Any]) -> dict[str, Any]:
    """A list for each column, or the values of one row."""
    columns = [list(map(_unwrapped, each)) if isinstance(each, list) else [each] for each in given.values()]
    n_rows = max(map(len, columns), default=0)
    for name, column in zip(given, columns, strict=True):
        if len(column) < n_rows:
            found = f"Row {len(column) + 1} of {n_rows:,} has nothing for column {quoted(name)}."
            raise InputError("ragged_row", f"{found} Write a missing value as null.")
    return {"columns": list(given), "data": list(zip(*columns, strict=True))}


def _of_array(rows: list[Any], features: Sequence[str]) -> dict[str, Any]:
    if len(features) == 1:
        rows = [row if isinstance(row, list) else [row] for row in rows]
    elif rows and not isinstance(rows[0], list):
        remedy = f"Send each row as an object, or as a list of {listed(features)}."
        raise InputError("not_a_table", f"Row 1 is {quoted(rows[0])}. {remedy}")
    return {"columns": features, "data": rows}


def _unwrapped(cell: Any) -> Any:
    """An array of [rows, 1] arrives with each value in a list."""
    return cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
