"""DOT, laid out and drawn by Graphviz. Only the drawing process imports this module."""

import pygraphviz

from app.pictures.studio import PictureFormat

_DOTS_AN_INCH = 144
_MOST_PIXELS_A_SIDE = 12_000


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
