"""Where a chart's marks go. macros/charts.html draws them, in the page's own colours and fonts."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 420, 280
LEFT, RIGHT, TOP, BOTTOM = 62, 402, 10, 234
_TICKS = 5
_MOST_MARKS = 2000


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[tuple[float, str]]
    log: bool = False

    def share(self, value: float) -> float:
        return ((math.log10(value) if self.log else value) - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Frame:
    across: Axis
    up: Axis

    def x(self, value: float) -> float:
        return round(LEFT + self.across.share(value) * (RIGHT - LEFT), 1)

    def y(self, value: float) -> float:
        return round(BOTTOM - self.up.share(value) * (BOTTOM - TOP), 1)

    def points(self, xs: Sequence[float], ys: Sequence[float | None]) -> list[tuple[float, float]]:
        """Evenly thinned when there are very many, and less those with no height."""
        pairs = [(x, y) for x, y in zip(xs, ys, strict=True) if y is not None]
        kept = pairs[: -1 : len(pairs) // _MOST_MARKS + 1] + pairs[-1:]
        return [(self.x(x), self.y(y)) for x, y in kept]


def axis(values: Iterable[float | None], *, whole: bool = False) -> Axis:
    """An axis that holds the values and ends on round numbers."""
    present = [value for value in values if value is not None] or [0]
    low, high = min(present), max(present)
    if math.isclose(low, high, abs_tol=1e-300):
        margin = 1 if whole else abs(low) / 10 + (abs(low) < 1e-300)
        low, high = low - margin, high + margin
    rough = max(high / _TICKS - low / _TICKS, whole)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * (1 - 1e-9))
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    ticks = [(count * step, _short(count * step)) for count in range(first, last + 1)]
    return Axis(first * step, last * step, ticks)


def wide_axis(values: Sequence[float]) -> Axis:
    """Logarithmic, if the values are positive and span two orders of magnitude."""
    if min(values) <= 0 or max(values) < 100 * min(values):
        return axis(values, whole=all(isinstance(value, int) for value in values))
    powers = axis(map(math.log10, values), whole=True)
    return Axis(powers.low, powers.high, [(10**at, _short(10**at)) for at, _ in powers.ticks], log=True)


def named_axis(names: Sequence[str]) -> Axis:
    """Name i stands at i. Only as many are written as there is room for."""
    ticks = [(float(position), name) for position, name in enumerate(names)]
    return Axis(-0.5, len(names) - 0.5, ticks[:: math.ceil(len(names) / _TICKS)])


def commonest_confusions(matrix: Sequence[Sequence[float]], count: int) -> list[tuple[float, int, int]]:
    """For a matrix too large to draw: the weight, the true class and the predicted one."""
    cells = (
        (weight, true, predicted)
        for true, row in enumerate(matrix)
        for predicted, weight in enumerate(row)
        if weight and true != predicted
    )
    return heapq.nlargest(count, cells)


def _short(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e12:
            return f"{value / size:.10g}{suffix}"
    return f"{value:.10g}"
