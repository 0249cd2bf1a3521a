"""DOT, laid out and drawn by Graphviz. Only the drawing process imports this module."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pygraphviz

from app.pictures.studio import PictureFormat

_DOTS_AN_INCH = 144
_MOST_PIXELS_A_SIDE = 12_000
_STDERR = 2


@contextmanager
def _hushed() -> Iterator[None]:
    """Graphviz and Fontconfig print warnings, which may quote a label, where the log takes only JSON."""
    log = os.dup(_STDERR)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), _STDERR)
        yield
    finally:
        os.dup2(log, _STDERR)
        os.close(log)


@_hushed()
def draw_graph(format: PictureFormat, dot: str) -> bytes:
    graph = pygraphviz.AGraph(string=dot)
    try:
        if format == "png":
            inches = _MOST_PIXELS_A_SIDE / _DOTS_AN_INCH
            graph.graph_attr.update(dpi=_DOTS_AN_INCH, size=f"{inches},{inches}")
        picture: bytes = graph.draw(format=format, prog="dot")
    finally:
        graph.close()
    return picture
