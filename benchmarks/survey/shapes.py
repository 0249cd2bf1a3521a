"""Made-up tables, each awkward in one way. The target hangs on the first five columns, and on noise."""

from collections.abc import Callable

import numpy as np
import polars as pl

from benchmarks.tables import Table


def _table(
    n_rows: int = 20_000,
    n_columns: int = 20,
    n_classes: int = 2,
    change: Callable[[pl.DataFrame], pl.DataFrame] = lambda frame: frame,
) -> Callable[[str], Table]:
    def make(name: str) -> Table:
        rng = np.random.default_rng(list(name.encode()))
        values = rng.normal(size=(n_columns, n_rows))
        first, second, third, fourth, fifth = values[:5]
        signal = first + second * third + np.sin(2 * fourth) + np.abs(fifth) + rng.normal(0, 0.5, n_rows)
        edges = np.quantile(signal, np.arange(1, n_classes) / n_classes) if n_classes else []
        target = np.digitize(signal, edges) if n_classes else signal
        frame = change(pl.DataFrame({f"x{place}": each for place, each in enumerate(values)} | {"y": target}))
        return Table(name, frame.drop("y"), frame["y"].to_numpy(), not n_classes)

    return make


_FEATURES = pl.exclude("y")
# About 1,100 levels each, whose names say nothing of their order.
_AS_LEVELS = (pl.nth(0, 4, 8, 12, 16) * 200).round().hash(0).cast(pl.String).str.head(8) + "x"
_AS_FLAGS = (pl.nth(range(10, 54)) > 1.5).cast(pl.Float64)

SHAPES = {
    "small": _table(500, 8),
    "usual": _table(),
    "tenfold": _table(200_000),
    "regression": _table(n_classes=0),
    "wide": _table(2_000, 2_000),
    "tall": _table(2_000_000, 8),
    "classes": _table(n_classes=100),
    "missing": _table(
        change=lambda frame: frame.with_columns(pl.when(_FEATURES.hash(0) % 10 == 0).then(_FEATURES))
    ),
    "levels": _table(change=lambda frame: frame.with_columns(_AS_LEVELS)),
    "sorted": _table(change=lambda frame: frame.sort("y", "x0").with_columns(pl.nth(range(5, 20)).sort())),
    "tied": _table(change=lambda frame: frame.with_columns(_FEATURES.round())),
    "flags": _table(60_000, 54, 7, lambda frame: frame.with_columns(_AS_FLAGS)),
}
