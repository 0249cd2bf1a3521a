"""A request's rows as the values that a model takes. Every protocol comes in by one of these functions."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.predictions.cache import ServedModel
from app.predictions.plain import LinedUp
from app.tables import ReadOptions, Table, Upload, read_for_model
from app.tables.binding import bind
from app.tables.json_tables import table_of_arrays, table_of_cells
from engine.arrays import Floats
from engine.data.encode import encode
from engine.errors import InputError, Notice, listed, quoted
from engine.explain.spelling import counted

Cells = Sequence[Any] | NDArray[Any]
NO_OPTIONS = ReadOptions()
JSON_STARTS = (b"{", b"[")


class Bound(NamedTuple):
    values: Floats  # (rows, features), as `Predictor` takes them
    notices: Sequence[Notice] = ()
    unseen: Mapping[str, int] = {}  # by feature, how many cells hold a level that the model never saw


def bind_upload(served: ServedModel, upload: Upload, options: ReadOptions = NO_OPTIONS) -> Bound:
    """A table in any format."""
    if not options.changes_reading and (bound := bind_plain_json(served, upload.data)):
        return bound
    return bind_table(served, read_for_model(upload, options, served.needs))


def bind_columns(served: ServedModel, columns: Mapping[str, Cells], n_rows: int) -> Bound:
    """Columns by name. A cell is a number, text, a boolean, or None or NaN for a missing value."""
    for name, column in columns.items():
        if len(column) != n_rows:
            message = (
                f"Column {quoted(name)} has {counted(len(column), 'value')} for {counted(n_rows, 'row')}."
            )
            raise InputError("ragged_row", f"{message} Give every column one value a row.")
    names, given = tuple(columns), list(columns.values())
    if served.plain.takes_numbers_as_they_are and (layout := served.plain.layout(names)):
        wanted = [given[position] for position in layout.positions]
        if all(map(_is_numeric, wanted)) and not np.isinf(values := np.array(wanted, np.float64).T).any():
            return Bound(values, layout.notices)
    cells = [_as_list(column) for column in given]
    bound = _bind_plain(served, served.plain.columns(names, cells))
    if bound and not np.isinf(bound.values).any():
        return bound
    cells = [[None if cell != cell else cell for cell in column] for column in cells]
    return bind_table(
        served, bind(table_of_cells(names, cells, n_rows, served.needs), NO_OPTIONS, served.needs)
    )


def bind_matrix(served: ServedModel, matrix: Cells, names: Sequence[str] | None = None) -> Bound:
    """Rows, as a 2-D array or as lists of cells. With no names, the columns are the model's, in its order."""
    names = list(served.needs.wanted if names is None else names)
    if isinstance(matrix, np.ndarray):
        if matrix.ndim != 2 or matrix.shape[1] != len(names):
            message = f"The shape is {list(matrix.shape)}, but must be [rows, {len(names)}]: {listed(names)}."
            raise InputError("ragged_row", message)
        is_ready = served.plain.takes_numbers_as_they_are and _is_numeric(matrix)
        if is_ready and (layout := served.plain.layout(tuple(names))):
            values = matrix.take(layout.positions, axis=1).astype(np.float64, copy=False)
            if not np.isinf(values).any():
                return Bound(values, layout.notices)
    rows = _as_list(matrix)
    if (bound := _bind_plain(served, served.plain.arrays(names, rows))) and not np.isinf(bound.values).any():
        return bound
    rows = [
        [None if cell != cell else cell for cell in row] if isinstance(row, list) else row for row in rows
    ]
    return bind_table(served, bind(table_of_arrays(names, rows, served.needs), NO_OPTIONS, served.needs))


def bind_table(served: ServedModel, table: Table) -> Bound:
    """A table that was read for this model."""
    values, notices = encode(table.frame, served.model.features)
    unseen = {}
    if notices:  # only an unseen level gives one
        for feature, n_missing in zip(served.model.features, np.isnan(values).sum(axis=0), strict=True):
            if count := int(n_missing) - table.frame.get_column(feature.name).null_count():
                unseen[feature.name] = count
    return Bound(values, [*table.warnings, *notices], unseen)


def bind_plain_json(served: ServedModel, data: bytes) -> Bound | None:
    """None unless the data is JSON of plain values, whose cost is known from its length."""
    return _bind_plain(served, served.plain.json(data)) if data.startswith(JSON_STARTS) else None


def _bind_plain(served: ServedModel, lined_up: LinedUp | None) -> Bound | None:
    if lined_up is None:
        return None
    cells, notices = lined_up
    return None if (values := served.plain.encode(cells)) is None else Bound(values, notices)


def _is_numeric(cells: Cells) -> bool:
    return isinstance(cells, np.ndarray) and cells.dtype.kind in "fiu"


def _as_list(cells: Cells) -> Sequence[Any]:
    return cells.tolist() if isinstance(cells, np.ndarray) else cells
