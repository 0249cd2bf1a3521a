"""Tables to float64 matrices: once to learn the features, and ever after under those features."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.data.cells import Markers, level_text, read_text, tidy
from engine.data.columns import ColumnType, Feature
from engine.data.frames import Column, as_matrix, column_names, read_columns
from engine.errors import InputError, Notice, listed

_NO_MARKERS = Markers()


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
    return features, _bind(columns, features, len(table), _NO_MARKERS).values


def encode(table: Any, features: Sequence[Feature], markers: Markers = _NO_MARKERS) -> Encoded:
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
        is_plain = table.dtype.kind in "iuf" and not markers.texts
        if is_plain and all(feature.type == "number" for feature in features):
            return Encoded(_finite(table.astype(np.float64, copy=False), features), [])
        positions = list(range(len(features)))
    else:
        position_of = {name: position for position, name in enumerate(names)}
        if absent := [feature.name for feature in features if feature.name not in position_of]:
            raise InputError("missing_feature", f"The table lacks the features {absent}. Add them.")
        positions = [position_of[feature.name] for feature in features]
    as_text = {at for at, feature in zip(positions, features, strict=True) if feature.type == "category"}
    return _bind(read_columns(table, positions, as_text), features, len(table), markers)


def recode(codes: Floats, levels: Sequence[str], feature: Feature) -> Floats:
    """Positions in `levels` as positions in the feature's levels; NaN for a level that it lacks."""
    return _looked_up(codes, list(map(feature.codes.get, levels)))


def _looked_up(codes: Floats, by_code: Sequence[float | None]) -> Floats:
    if codes.dtype.kind == "f":
        codes = np.fmin(codes, len(by_code))  # sends NaN to the end
    return np.array([*by_code, None], np.float64).take(codes.astype(np.intp))


def _bind(columns: Sequence[Column], features: Sequence[Feature], n_rows: int, markers: Markers) -> Encoded:
    values = np.empty((len(features), n_rows))
    notices = []
    for row, column, feature in zip(values, columns, features, strict=True):
        if marked := markers.values[column.type]:
            column = column._replace(values=np.where(np.isin(column.values, marked), np.nan, column.values))
        if column.type != feature.type:
            column = _convert(column, feature, markers)
        if feature.type != "category":
            row[:] = column.values
            continue
        codes, unseen = _find_levels(column.levels, feature, markers)
        row[:] = _looked_up(column.values, codes)
        if unseen:
            notices.append(_unseen_notice(feature, unseen))
    return Encoded(_finite(values.T, features), notices)


def _find_levels(
    levels: Sequence[str], feature: Feature, markers: Markers
) -> tuple[list[int | None], list[str]]:
    """The feature's code for each level, and the levels that are neither known nor missing."""
    codes, unseen = list(map(feature.codes.get, levels)), []
    for position, level in enumerate(levels):
        if codes[position] is None and tidy(level) and not markers.match(level):
            codes[position] = feature.spellings.code(level)
            if codes[position] is None:
                unseen.append(level)
    return codes, unseen


def _convert(column: Column, feature: Feature, markers: Markers) -> Column:
    """A column whose own type differs from the trained one, where that cannot change its meaning."""
    values = column.values.astype(np.float64)
    present = ~np.isnan(values)
    if not present.any():
        return Column(feature.type, values)
    if feature.type == "category":
        distinct, values[present] = np.unique(values[present], return_inverse=True)
        return Column("category", values, [_as_level(value, column.type) for value in distinct])
    if column.type == "category":
        read = [_from_text(level, feature, markers) for level in column.levels]
        return Column(feature.type, _looked_up(values, read))
    if {column.type, feature.type} == {"number", "boolean"} and np.isin(values[present], (0, 1)).all():
        return column
    raise _wrong_type(feature, f"{column.type} values")


def _as_level(value: float, column_type: ColumnType) -> str:
    if column_type == "datetime":
        return level_text(np.datetime64(int(value), "us").item())
    return level_text(bool(value) if column_type == "boolean" else value)


def _from_text(text: str, feature: Feature, markers: Markers) -> float:
    try:
        return read_text(text, feature.type, markers)
    except ValueError:
        raise _wrong_type(feature, f"the text {text[:50]!r}") from None


def _wrong_type(feature: Feature, held: str) -> InputError:
    return InputError(
        "wrong_type", f"Column {feature.name!r} holds {held}, but was trained as {feature.type}."
    )


def _finite(values: Floats, features: Sequence[Feature]) -> Floats:
    infinite = np.isinf(values)
    if infinite.any():
        row, position = np.argwhere(infinite)[0]
        message = f"Row {row + 1}, column {features[position].name!r} is infinity. Make it finite or missing."
        raise InputError("infinite_value", message)
    return values


def _unseen_notice(feature: Feature, levels: list[str]) -> Notice:
    named = listed(sorted(levels))
    message = f"Column {feature.name!r} holds {named}, not seen in training and so taken as missing."
    return Notice("unseen_level", message)
