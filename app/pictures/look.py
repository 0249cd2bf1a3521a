"""The look of every chart. Only the drawing process imports this module."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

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
def chart(title: str, subtitle: str, height: float = 3.6, width: float = 6.8) -> Iterator[Axes]:
    """Axes to draw on, sized in inches. Call `saved` before leaving."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcParams.update(_STYLE | {"font.family": _fonts()})  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure((width, height), layout="constrained")
        figure.get_layout_engine().set(rect=(0.01, 0, 0.98, 1 - 0.62 / height))  # type: ignore[union-attr, call-arg]
        figure.text(0.015, 1 - 0.12 / height, title, va="top", fontsize=12, fontweight="bold")
        figure.text(0.015, 1 - 0.38 / height, subtitle, va="top", color=MUTED)
        yield figure.add_subplot()


def saved(axes: Axes, format: PictureFormat) -> bytes:
    file, figure = io.BytesIO(), axes.get_figure(root=True)
    assert figure
    unsigned = dict.fromkeys(("Date", "Creator", "Format", "Type") if format == "svg" else ("Software",))
    figure.savefig(file, format=format, dpi=144, metadata=unsigned, bbox_inches="tight")
    return file.getvalue()


@cache
def _fonts() -> list[str]:
    others = sorted(name for name in fontManager.get_font_names() if name.startswith(_OTHER_SCRIPTS))
    return ["DejaVu Sans", *others[:_MOST_FONTS], "sans-serif"]
