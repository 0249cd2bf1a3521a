"""Tables to float64 matrices: once to learn the features, and ever after under those features."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.data.columns import Feature
from engine.data.frames import Column, as_matrix, column_names, level_text, read_columns
from engine.errors import InputError, Notice, first_few


class Encoded(NamedTuple):
    values: Floats  # (rows, features)
    notices: list[Notice]


def describe(table: Any) -> tuple[tuple[Feature, ...], Floats]:
    """The features of a training table, and its encoded values."""
    names = column_names(table)
    if names is None:
        table = as_matrix(table)
        names = [f"x{position}" for position in range(table.shape[1])]
        if table.dtype.kind in "iuf":
            features = tuple(map(Feature, names))
            return features, _finite(table.astype(np.float64, copy=False), features)
    columns = read_columns(table, range(len(names)))
    features = tuple(
        Feature(name, column.type, tuple(sorted(column.levels)))
        for name, column in zip(names, columns, strict=True)
    )
    return features, _bind(columns, features, len(table)).values


def encode(table: Any, features: Sequence[Feature]) -> Encoded:
    """A table under a model's features: a frame's columns bind by name, an array's by position.

    A level that the model does not know becomes a missing value, with a notice.
    """
    names = column_names(table)
    if names is None:
        table = as_matrix(table)
        if table.shape[1] != len(features):
            message = (
                f"X has {table.shape[1]} features, but Namu is expecting {len(features)} features as input."
            )
            raise InputError("missing_feature", message)
        if table.dtype.kind in "iuf" and all(feature.type == "number" for feature in features):
            return Encoded(_finite(table.astype(np.float64, copy=False), features), [])
        positions = list(range(len(features)))
    else:
        position_of = {name: position for position, name in enumerate(names)}
        if absent := [feature.name for feature in features if feature.name not in position_of]:
            raise InputError("missing_feature", f"The table lacks the features {absent}. Add them.")
        positions = [position_of[feature.name] for feature in features]
    return _bind(read_columns(table, positions), features, len(table))


def recode(codes: Floats, levels: Sequence[str], feature: Feature) -> Floats:
    """Positions in `levels` as positions in the feature's levels; NaN for a level that it lacks."""
    new_codes = np.array([*map(feature.codes.get, levels), None], np.float64)
    if codes.dtype.kind == "f":
        codes = np.fmin(codes, len(levels))  # sends NaN to the end
    return new_codes.take(codes.astype(np.intp))


def _bind(columns: Sequence[Column], features: Sequence[Feature], n_rows: int) -> Encoded:
    values = np.empty((len(features), n_rows))
    notices = []
    for row, column, feature in zip(values, columns, features, strict=True):
        if column.type != feature.type:
            column = _convert(column, feature)
        if feature.type != "category":
            row[:] = column.values
            continue
        row[:] = recode(column.values, column.levels, feature)
        if unseen := [level for level in column.levels if level not in feature.codes]:
            notices.append(_unseen_notice(feature, unseen))
    return Encoded(_finite(values.T, features), notices)


def _convert(column: Column, feature: Feature) -> Column:
    """A column whose own type differs from the trained one, where that cannot change its meaning."""
    values = column.values.astype(np.float64)
    present = ~np.isnan(values)
    if not present.any():
        return Column(feature.type, values)
    if column.type == "number" and feature.type == "category":
        distinct, values[present] = np.unique(values[present], return_inverse=True)
        return Column("category", values, [level_text(value) for value in distinct])
    if {column.type, feature.type} == {"number", "boolean"} and np.isin(values[present], (0, 1)).all():
        return column
    raise InputError(
        "wrong_type",
        f"Column {feature.name!r} holds {column.type} values, but was trained as {feature.type}.",
    )


def _finite(values: Floats, features: Sequence[Feature]) -> Floats:
    infinite = np.isinf(values)
    if infinite.any():
        row, position = np.argwhere(infinite)[0]
        message = f"Row {row + 1}, column {features[position].name!r} is infinity. Make it finite or missing."
        raise InputError("infinite_value", message)
    return values


def _unseen_notice(feature: Feature, levels: list[str]) -> Notice:
    named = first_few(sorted(levels))
    message = f"Column {feature.name!r} holds {named}, not seen in training and so taken as missing."
    return Notice("unseen_level", message)
