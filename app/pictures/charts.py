"""Bar and line charts. Only the drawing process imports this module; its callers word the labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from app.pictures.look import chart, saved
from app.pictures.studio import PictureFormat
from engine.explain.spelling import rounded
from engine.export.colours import INK, LINE, MUTED, POSITIVE

Series = tuple[str, str, Sequence[float]]  # a name, a colour and the values

_INCHES_A_ROW = 0.26


def draw_bars(
    format: PictureFormat,
    title: str,
    subtitle: str,
    names: Sequence[str],
    amounts: Sequence[float],
    spreads: Sequence[float] | None,
) -> bytes:
    with chart(title, subtitle, height=0.1 + _INCHES_A_ROW * len(names)) as axes:
        bars = axes.barh(
            _rows(axes, names), amounts, 0.66, xerr=spreads, color=POSITIVE, error_kw={"ecolor": INK, "lw": 1}
        )
        axes.bar_label(bars, [rounded(amount) for amount in amounts], padding=4, color=MUTED, fontsize=8)
        axes.axvline(0, color=LINE, linewidth=0.8)
        axes.margins(x=0.14)
        return saved(axes, format)


def draw_dots(
    format: PictureFormat,
    title: str,
    subtitle: str,
    names: Sequence[str],
    series: Sequence[Series],
    measure: str,
) -> bytes:
    """A row for each name. Dots, since the amounts need not start from zero as a bar must."""
    with chart(title, subtitle, height=0.1 + _INCHES_A_ROW * max(len(names), len(series))) as axes:
        rows = _rows(axes, names)
        dots = [axes.plot(amounts, rows, "o", color=colour)[0] for _, colour, amounts in series]
        axes.grid(axis="y")
        axes.set_xlabel(measure)
        _add_key(axes, dots, series)
        return saved(axes, format)


def draw_lines(
    format: PictureFormat,
    title: str,
    subtitle: str,
    places: Sequence[Any],
    series: Sequence[Series],
    measure: str,
    across: str,
) -> bytes:
    """`places` are numbers or dates. A last one of None is the missing value, drawn as a dashed level."""
    n_present = len(places) - (places[-1] is None)
    with chart(title, subtitle) as axes:
        lines = []
        for _, colour, amounts in series:
            lines += axes.plot(places[:n_present], amounts[:n_present], "o-", color=colour, markersize=2.5)
            for amount in amounts[n_present:]:
                axes.axhline(amount, color=colour, linestyle=(0, (4, 3)), linewidth=1)
        axes.grid(axis="y")
        axes.set(xlabel=across, ylabel=measure)
        _add_key(axes, lines, series)
        return saved(axes, format)


def _rows(axes: Axes, names: Sequence[str]) -> Any:
    """Places by number, or Matplotlib would put names that are alike in one row."""
    rows = np.arange(len(names))
    axes.set_yticks(rows, names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return rows


def _add_key(axes: Axes, marks: Sequence[Any], series: Sequence[Series]) -> None:
    if len(series) > 1:
        axes.legend(marks, [name for name, _, _ in series], loc="upper left", bbox_to_anchor=(1, 1))
