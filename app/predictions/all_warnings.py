"""The warnings of a table that is answered in blocks, as if it had been answered whole."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import polars as pl

from engine.data.columns import Feature
from engine.data.encode import encode
from engine.errors import Notice

_MOST_LEVELS = 100_000  # of a feature: counting more distinct ones would take ever more memory


class AllWarnings:
    def __init__(self, features: Sequence[Feature]) -> None:
        self._features = features
        self._notices: dict[Notice, None] = {}
        self._unseen: dict[str, set[str]] = defaultdict(set)

    def add(self, notices: Iterable[Notice]) -> None:
        self._notices |= dict.fromkeys(notices)

    def add_unseen(self, frame: pl.DataFrame, names: Collection[str]) -> None:
        """`names` are the columns that hold a level that the model never saw."""
        for feature in self._features:
            if feature.name in names and len(self._unseen[feature.name]) < _MOST_LEVELS:
                levels = frame.get_column(feature.name).alias("").drop_nulls().unique()
                self._unseen[feature.name].update(level for level in levels if level not in feature.codes)

    def notices(self) -> list[Notice]:
        notices = list(self._notices)
        for feature in self._features:
            if levels := self._unseen.get(feature.name):
                notices += encode(pl.DataFrame({feature.name: list(levels)}), [feature]).notices
        return notices
