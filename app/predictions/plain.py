"""Encoding plain values with no Polars call, each of which costs more than a row's prediction.

A request's rows are first lined up as one list of cells, row after row in the order of the features. The
cells of one request or of several are then encoded.

Plain are numbers, known levels, true and false, ISO dates and nulls. At anything else a method gives None,
and its caller turns to the table reader, which alone says what such a value means or why it is refused.
"""

import re
import struct
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache, reduce
from itertools import chain
from operator import iadd, itemgetter
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
import orjson

from app.tables import Needs, ReadOptions
from app.tables.booleans import TRUTH
from app.tables.json_tables import table_of_cells
from app.tables.limits import check_left_out, check_nesting, most_rows
from app.tables.matching import match_columns
from app.tables.numbers import is_plain_number
from engine.arrays import Floats
from engine.data.columns import Feature
from engine.errors import InputError, Notice

LinedUp = tuple[list[Any], Sequence[Notice]]  # the cells, and the warnings about the columns

_NUMBERS, _DICTS = {float, int}, {dict}
_LAYOUTS_KEPT = 16
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_ISO_DATE = re.compile(
    r"[1-8]\d{3}(?<!1000)-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[-+]\d\d:[0-5]\d)?)?",
    re.ASCII,
)
_TRUTHS: dict[object, float | None] = {None: None, False: 0.0, True: 1.0} | {
    spell(word): float(truth) for word, truth in TRUTH.items() for spell in (str.lower, str.title, str.upper)
}


class Layout(NamedTuple):
    """Where the model's features are among the columns of a request."""

    positions: list[int]
    notices: list[Notice]


class PlainEncoder:
    def __init__(self, features: Sequence[Feature], needs: Needs) -> None:
        self._needs = needs
        self._names = [feature.name for feature in features]
        self._pick = _picker(self._names)
        self._converters = [
            (position, _converter(feature))
            for position, feature in enumerate(features)
            if feature.type != "number"
        ]
        self._most_rows = most_rows(len(features))
        markers = needs.trained.missing
        self._markers = {
            *markers,
            *(float(marker) for marker in markers if is_plain_number(marker)),
            *(TRUTH[marker] for marker in markers if marker in TRUTH),
        }
        self.takes_numbers_as_they_are = not self._converters and not markers
        # A caller sends the same columns every time.
        self.layout = lru_cache(_LAYOUTS_KEPT)(self._layout)

    def json(self, data: bytes) -> LinedUp | None:
        """Rows in any of the forms that /predict takes."""
        try:
            document = rows = orjson.loads(data)
        except orjson.JSONDecodeError:
            return None
        names = None
        if type(document) is dict:
            if len(document) == 2 and type(names := document.get("columns")) is list:
                rows = document.get("data")
            elif len(document) == 1:
                rows = document.get("rows")
        if type(rows) is not list:
            return None
        lined_up = self._objects(rows) if names is None else self.arrays(names, rows)
        if lined_up and lined_up[1]:  # there may be columns that nothing looks at
            check_nesting(document)
        return lined_up

    def arrays(self, names: Sequence[Any], rows: Sequence[Any]) -> LinedUp | None:
        """Rows as lists, under the names of their columns."""
        if not 0 < len(rows) <= self._most_rows:
            return None
        cells, width = [], len(names)
        for row in rows:
            if type(row) is not list or len(row) != width:
                return None
            cells += row
        if names == self._names:
            return cells, ()
        if set(map(type, names)) != {str} or (layout := self.layout(tuple(names))) is None:
            return None
        return reduce(iadd, map(_picker(layout.positions), rows), []), layout.notices

    def columns(self, names: tuple[str, ...], columns: Sequence[Sequence[Any]]) -> LinedUp | None:
        if (layout := self.layout(names)) is None or len(columns[0]) > self._most_rows:
            return None
        rows = zip(*(columns[position] for position in layout.positions), strict=True)
        return reduce(iadd, rows, []), layout.notices

    def encode(self, cells: list[Any]) -> Floats | None:
        """(rows, features). It overwrites `cells`."""
        width = len(self._names)
        try:
            if self._markers and not self._markers.isdisjoint(cells):
                return None
            for position, convert in self._converters:
                cells[position::width] = map(convert, cells[position::width])
            return _as_floats(cells, width)
        except (KeyError, TypeError, ValueError, OverflowError, struct.error):
            return None

    def _objects(self, rows: list[Any]) -> LinedUp | None:
        """A key that a row omits is a missing value."""
        if {*map(type, rows)} != _DICTS or len(rows) > self._most_rows:
            return None
        if sum(map(len, rows)) == len(rows) * len(self._names):
            try:
                return reduce(iadd, map(self._pick, rows), []), ()
            except KeyError:
                pass
        keys = tuple(dict.fromkeys(chain.from_iterable(rows)))
        if (layout := self.layout(keys)) is None:
            return None
        check_left_out(len(rows) * len(self._names), sum(map(len, rows)))
        wanted = [keys[position] for position in layout.positions]
        return reduce(iadd, (map(row.get, wanted) for row in rows), []), layout.notices

    def _layout(self, names: tuple[str, ...]) -> Layout | None:
        try:
            table = table_of_cells(names, [()] * len(names), 0, self._needs)
            return Layout(match_columns(table, ReadOptions(), self._needs), table.notices)
        except InputError:
            return None


def _picker(keys: Sequence[Any]) -> Callable[[Any], Sequence[Any]]:
    return itemgetter(*keys) if len(keys) > 1 else lambda row: (row[keys[0]],)


def _converter(feature: Feature) -> Callable[[Any], float | None]:
    """It raises for a cell that is not plain."""
    if feature.type == "datetime":
        return _microseconds
    return _TRUTHS.__getitem__ if feature.type == "boolean" else _Codes(feature).__getitem__


class _Codes(dict[object, float | None]):
    def __init__(self, feature: Feature) -> None:
        super().__init__({level: float(code) for level, code in feature.codes.items()})
        self[None] = None

    def __missing__(self, cell: object) -> float | None:
        if type(cell) is not int:  # as keys, whole numbers would match true and false too
            raise KeyError(cell)
        return self[str(cell)]


def _microseconds(cell: str | None) -> int | None:
    if cell is None:
        return None
    if not _ISO_DATE.fullmatch(cell):
        raise ValueError(cell)
    moment = datetime.fromisoformat(cell)
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return (moment - _EPOCH) // _MICROSECOND


@lru_cache(64)
def _packer(count: int) -> Callable[..., bytes]:
    return struct.Struct(f"{count}d").pack


def _as_floats(cells: list[Any], width: int) -> Floats | None:
    types = {*map(type, cells)}  # both conversions below would take true for 1, and NumPy text too
    if types <= _NUMBERS:
        # Several times as fast as np.array.
        return np.ndarray((len(cells) // width, width), float, bytearray(_packer(len(cells))(*cells)))
    return np.array(cells, np.float64).reshape(-1, width) if types - _NUMBERS == {NoneType} else None
