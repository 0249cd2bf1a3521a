"""The look of every chart. Only the drawing process imports this module."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from app.pictures.studio import PictureFormat
from engine.export.colours import FAINT, INK, LINE, MUTED

# DejaVu Sans comes with Matplotlib. The others lend it the scripts that it lacks.
_OTHER_SCRIPTS = ("Noto Sans", "Nanum", "Apple SD Gothic", "Malgun Gothic", "WenQuanYi")
_MOST_FONTS = 150
_STYLE = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,  # a name with two dollar signs is no formula
    "axes.edgecolor": LINE,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 12),
    "date.converter": "concise",
    "grid.color": FAINT,
    "legend.frameon": False,
    "xtick.color": LINE,
    "ytick.color": LINE,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "svg.fonttype": "none",  # text stays text, in the viewer's fonts
    "svg.hashsalt": "namu",  # the same chart gives the same bytes
}


@contextmanager
def chart(title: str, subtitle: str, height: float = 2.6, width: float = 5.8) -> Iterator[Axes]:
    """Axes to draw on, sized in inches; the picture grows round them to fit the text.

    Call `saved` before leaving.
    """
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcParams.update(_STYLE | {"font.family": _fonts()})  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        axes = Figure((width, height)).add_axes((0, 0, 1, 1))
        # Flush with the labels, however long they are.
        corner: Any = (axes.yaxis.get_tightbbox, "axes fraction")
        heading = partial(axes.annotate, xy=(0, 1), xycoords=corner, textcoords="offset points")
        heading(title, xytext=(0, 30), fontsize=12, fontweight="bold")
        heading(subtitle, xytext=(0, 14), color=MUTED)
        yield axes


def saved(axes: Axes, format: PictureFormat) -> bytes:
    file, figure = io.BytesIO(), axes.get_figure(root=True)
    assert figure
    unsigned = dict.fromkeys(("Date", "Creator", "Format", "Type") if format == "svg" else ("Software",))
    figure.savefig(file, format=format, dpi=144, metadata=unsigned, bbox_inches="tight", pad_inches=0.18)
    return file.getvalue()


@cache
def _fonts() -> list[str]:
    others = sorted(name for name in fontManager.get_font_names() if name.startswith(_OTHER_SCRIPTS))
    return ["DejaVu Sans", *others[:_MOST_FONTS], "sans-serif"]
