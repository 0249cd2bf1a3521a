"""A tree as SVG, with the ids that it has in DOT. A tree needs none of Graphviz's costly general layout."""

import html
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from engine.explain.wording import Wording
from engine.export.cards import BAR_POINTS, FONT, Card, Picture, tree_picture
from engine.export.colours import INK, LINE, MUTED
from engine.export.layout import centres, text_width
from engine.export.outline import Room

_ROOM = Room(511, 64, 32)
# In points.
_MARGIN, _PADDING, _GAP, _CORNER, _BEND = 16, 8, 14, 10, 26
_LINE_HEIGHT, _TITLE_HEIGHT, _BAR_HEIGHT, _HEADING_LINE = 14, 16, 9, 18
_DASHED = 'stroke-dasharray="5,2"'


@dataclass
class _Box:
    """A node, or the stub that stands for what is left out, with the edge that leads to it."""

    depth: int = 0
    parent: int = 0
    edge_id: str = ""
    stroke: str = ""
    answer: Sequence[str] = ()
    markup: str = ""  # from the middle of its top
    width: int = 0
    height: int = 0

    @property
    def reach(self) -> tuple[float, float]:
        half, answer = self.width / 2, max((text_width(line, 10) for line in self.answer), default=0)
        return half + _GAP / 2, max(half, _PADDING + answer) + _GAP / 2


def tree_svg(wording: Wording, index: int = 0, max_depth: int | None = None) -> str:
    picture = tree_picture(wording, index, max_depth, _ROOM)
    boxes, children = _boxes(picture.cards)
    reaches = {name: box.reach for name, box in boxes.items()}
    places = centres(children, reaches)
    heading, heading_width, heading_height = _heading(picture)
    tops, bottoms = _layers(boxes.values(), heading_height)

    parts = []
    for name, box in boxes.items():
        x, y = round(places[name]), tops[box.depth]
        if box.depth:  # the edge bends below every box and above every answer, so it crosses none
            parent, bend = f"node-{box.parent}", bottoms[box.depth - 1]
            start, middle = round(places[parent]), bend + _BEND // 2
            course = f"M{start},{tops[box.depth - 1] + boxes[parent].height}V{bend}"
            course += f"C{start},{middle} {x},{middle} {x},{bend + _BEND}V{y}"
            parts.append(_edge(box, course, x + _PADDING, y))
        parts.append(f'<g id="{name}" class="node" transform="translate({x},{y})">{box.markup}</g>')

    width = round(max(heading_width, *(places[name] + reaches[name][1] for name in boxes))) + 2 * _MARGIN
    height = bottoms[-1] + 2 * _MARGIN
    start_tag = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" xml:space="preserve"'
        f' viewBox="{-_MARGIN} {-_MARGIN} {width} {height}" font-family="{FONT}" font-size="10" fill="{INK}">'
    )
    paper = f'<rect x="{-_MARGIN}" y="{-_MARGIN}" width="{width}" height="{height}" fill="white"/>'
    return "\n".join([start_tag, paper, heading, '<g text-anchor="middle">', *parts, "</g></svg>\n"])


def _layers(boxes: Iterable[_Box], bottom: int) -> tuple[list[int], list[int]]:
    """The top and the bottom of the boxes at each depth."""
    tops, bottoms = [], []
    for depth, group in groupby(boxes, lambda box: box.depth):
        layer = list(group)
        top = bottom + (_BEND + _LINE_HEIGHT * max(len(box.answer) for box in layer) + 4 if depth else _GAP)
        bottom = top + max(box.height for box in layer)
        tops.append(top)
        bottoms.append(bottom)
    return tops, bottoms


def _boxes(cards: list[Card]) -> tuple[dict[str, _Box], dict[str, list[str]]]:
    """By id, a depth at a time: every box, and the ids of those under it."""
    boxes = {"node-0": _Box()}
    children: dict[str, list[str]] = {}
    for card in cards:
        node, box = card.node, boxes[f"node-{card.node}"]
        _fill(box, card)
        below = {
            f"node-{child}": _Box(box.depth + 1, node, f"edge-{child}", f'stroke-width="{thickness}"', answer)
            for child, answer, thickness in card.branches
        }
        if card.left_out:
            stub = below[f"cut-{node}"] = _Box(box.depth + 1, node, f"cut-edge-{node}", _DASHED)
            stub.width, stub.height = round(text_width(card.left_out, 10)) + 2 * _PADDING, 22
            frame = _frame(stub, f'fill="white" stroke="{LINE}" {_DASHED}')
            stub.markup = frame + _text(card.left_out, f'y="15" fill="{MUTED}"')
        children[f"node-{node}"] = list(below)
        boxes |= below
    return boxes, {name: children.get(name, []) for name in boxes}


def _fill(box: _Box, card: Card) -> None:
    parts, y = [], 1
    for line in card.title:
        y += _TITLE_HEIGHT
        parts.append(_text(line, f'y="{y}" font-size="12" font-weight="bold"'))
    y += _LINE_HEIGHT
    parts.append(_text(card.evidence, f'y="{y}"'))
    if card.bar:
        parts += _bar(card, y + 5)
        y += _BAR_HEIGHT
    for line in card.details:
        y += _LINE_HEIGHT
        parts.append(_text(line, f'y="{y}"'))
    widths = [text_width(line, 12, bold=True) for line in card.title]
    widths += [text_width(line, 10) for line in (card.evidence, *card.details)]
    box.width, box.height = round(max(*widths, BAR_POINTS)) + 2 * _PADDING, y + _PADDING
    frame = _frame(box, f'fill="{card.fill}" stroke="{card.colour}" stroke-width="{card.border}"')
    box.markup = f"<title>node {card.node}</title>{frame}{''.join(parts)}"


def _bar(card: Card, y: int) -> Iterator[str]:
    x = -BAR_POINTS // 2
    yield f'<rect x="{x - 1}" y="{y - 1}" width="{BAR_POINTS + 2}" height="7" fill="white"/>'
    for fill, width in card.bar:
        yield f'<rect x="{x}" y="{y}" width="{width}" height="5" fill="{fill}"/>'
        x += width


def _frame(box: _Box, paint: str) -> str:
    """A path, as from Graphviz, so that one style sheet suits both."""
    r, across, down = _CORNER, box.width - 2 * _CORNER, box.height - 2 * _CORNER
    arc = f"a{r},{r} 0 0 1 "
    course = f"h{across}{arc}{r},{r}v{down}{arc}-{r},{r}h-{across}{arc}-{r},-{r}v-{down}{arc}{r},-{r}z"
    return f'<path d="M{-across / 2},0{course}" {paint}/>'


def _edge(box: _Box, course: str, x: int, y: int) -> str:
    """The answer ends just above `y`. The pages read the parent's id from the start of the title."""
    first = y - 7 - _LINE_HEIGHT * (len(box.answer) - 1)
    lines = (_text(line, f'x="{x}" y="{first + _LINE_HEIGHT * row}"') for row, line in enumerate(box.answer))
    return (
        f'<g id="{box.edge_id}" class="edge" text-anchor="start" fill="{MUTED}">'
        f"<title>{box.parent} → {box.edge_id.removeprefix('edge-') if box.answer else '…'}</title>"
        f'<path d="{course}" fill="none" stroke="{LINE}" {box.stroke}/>{"".join(lines)}</g>'
    )


def _heading(picture: Picture) -> tuple[str, float, int]:
    """The markup, its width and its height."""
    y = _LINE_HEIGHT
    parts = [_text(picture.title, f'y="{y}" font-size="14" font-weight="bold" fill="{INK}"')]
    widths = [text_width(picture.title, 14, bold=True), *(text_width(note, 11) for note in picture.notes)]
    for keys in picture.legend:
        x, y = 0, y + _HEADING_LINE
        for colour, name in keys:
            parts.append(f'<rect x="{x}" y="{y - 9}" width="9" height="9" fill="{colour}"/>')
            parts.append(_text(name, f'x="{x + _GAP}" y="{y}"'))
            x += round(text_width(name, 11)) + 2 * _GAP
        widths.append(x)
    for note in picture.notes:
        y += _HEADING_LINE
        parts.append(_text(note, f'y="{y}"'))
    return f'<g font-size="11" fill="{MUTED}">{"".join(parts)}</g>', max(widths), y


def _text(text: str, attributes: str) -> str:
    return f"<text {attributes}>{html.escape(text, quote=False)}</text>"
