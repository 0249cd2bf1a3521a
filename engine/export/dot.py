"""A tree in Graphviz's DOT. Node N has the id `node-N`, and the edge that leads to it `edge-N`."""

import html

from engine.explain.wording import Wording
from engine.export.cards import BAR_POINTS, FONT, Card, Picture, tree_picture
from engine.export.colours import INK, LINE, MUTED
from engine.export.outline import Room

# A bitmap must fit a screen at some zoom, and DOT is for the user's own tools.
BITMAP_ROOM, _ROOM = Room(127, 24, 16), Room(4095, 200, 1000)
_TABLE = '<table border="0" cellspacing="0" cellpadding="{}">{}</table>'


def tree_dot(wording: Wording, index: int = 0, max_depth: int | None = None, room: Room = _ROOM) -> str:
    picture = tree_picture(wording, index, max_depth, room)
    lines = [
        "digraph tree {",
        f'graph [fontname="{FONT}", fontsize=11, fontcolor="{MUTED}", ordering=out, nodesep=0.22,'
        f' ranksep=0.3, pad=0.2, tooltip=" ", labelloc=t, labeljust=l, label=<{_heading(picture)}>]',
        f'node [fontname="{FONT}", fontsize=10, fontcolor="{INK}", shape=box, style="rounded,filled",'
        ' margin="0.1,0.06"]',
        f'edge [fontname="{FONT}", fontsize=10, fontcolor="{MUTED}", color="{LINE}", arrowhead=none]',
    ]
    for card in picture.cards:
        node = card.node
        lines.append(
            f'{node} [id="node-{node}", label=<{_label(card)}>, tooltip="node {node}",'
            f' fillcolor="{card.fill}", color="{card.colour}", penwidth={card.border}]'
        )
        for child, answer, thickness in card.branches:
            label = _TABLE.format(4, f'<tr><td balign="left">{_markup(*answer)}</td></tr>')
            lines.append(f'{node} -> {child} [id="edge-{child}", label=<{label}>, penwidth={thickness}]')
        if card.left_out:
            lines.append(
                f'cut{node} [id="cut-{node}", label=<{_markup(card.left_out)}>, style="rounded,dashed",'
                f' height=0.3, color="{LINE}", fontcolor="{MUTED}"]'
            )
            lines.append(f'{node} -> cut{node} [id="cut-edge-{node}", style=dashed]')
    return "\n  ".join(lines) + "\n}\n"


def _label(card: Card) -> str:
    rows = [f'<font point-size="12"><b>{_markup(*card.title)}</b></font>', _markup(card.evidence)]
    if card.bar:
        swatch = '<td bgcolor="{}" width="{}" height="5" fixedsize="true"></td>'
        cells = "".join(swatch.format(*part) for part in card.bar)
        rows.append(
            f'<table border="1" color="white" cellborder="0" cellspacing="0" cellpadding="0" fixedsize="true"'
            f' width="{BAR_POINTS + 2}" height="7"><tr>{cells}</tr></table>'
        )
    rows += map(_markup, card.details)
    return _TABLE.format(1, "".join(f"<tr><td>{row}</td></tr>" for row in rows))


def _heading(picture: Picture) -> str:
    rows = [f'<font point-size="14" color="{INK}"><b>{_markup(picture.title)}</b></font>']
    for keys in picture.legend:
        rows.append("    ".join(f'<font color="{colour}">■</font> {_markup(name)}' for colour, name in keys))
    rows += [*map(_markup, picture.notes), " "]  # the last keeps the root at a distance
    return _TABLE.format(2, "".join(f'<tr><td align="left">{row}</td></tr>' for row in rows))


def _markup(*lines: str) -> str:
    """Graphviz expands escapes such as \\N even in its HTML-like labels, and refuses an empty element."""
    return "<br/>".join(html.escape(line, quote=False).replace("\\", "\\\\") for line in lines) or " "
