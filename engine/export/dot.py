"""A tree in Graphviz's DOT. Node N has the id `node-N`, and the edge that leads to it `edge-N`."""

import html
import textwrap
from dataclasses import replace

import numpy as np

from engine.explain.conditions import Levels, branch_condition
from engine.explain.wording import Wording
from engine.export import colours
from engine.export.outline import Outline, Room

# A bitmap must fit a screen at some zoom; a drawing can be panned; and DOT is for the user's own tools.
ROOMS = {"png": Room(127, 24, 16), "svg": Room(511, 64, 32), "dot": Room(4095, 200, 1000)}
# Verdana is as wide as DejaVu Sans, so text laid out on a Linux server fits its box in any browser.
_FONT = "DejaVu Sans,Verdana,sans-serif"
_LINE_LENGTH = 34
_LEVELS_ON_EDGES = 4
_BAR_POINTS, _BAR_CLASSES, _LEGEND_CLASSES, _LEGEND_COLUMNS = 96, 8, 32, 8
_TABLE = '<table border="0" cellborder="0" cellspacing="0" cellpadding="{}">{}</table>'


def tree_dot(
    wording: Wording, index: int = 0, max_depth: int | None = None, room: Room = ROOMS["dot"]
) -> str:
    outline = Outline(replace(wording, brief=True), index, max_depth, room)
    lines = [
        "digraph tree {",
        f'graph [fontname="{_FONT}", fontsize=11, fontcolor="{colours.MUTED}", ordering=out, nodesep=0.22,'
        f' ranksep=0.3, pad=0.2, tooltip=" ", labelloc=t, labeljust=l, label=<{_heading(outline)}>]',
        f'node [fontname="{_FONT}", fontsize=10, fontcolor="{colours.INK}", shape=box,'
        ' style="rounded,filled", margin="0.1,0.06"]',
        f'edge [fontname="{_FONT}", fontsize=10, fontcolor="{colours.MUTED}", color="{colours.LINE}",'
        " arrowhead=none]",
    ]
    for (node, children), (colour, strength) in zip(outline.children.items(), _fills(outline), strict=True):
        question, answers = _question(outline, node)
        lines.append(
            f'{node} [id="node-{node}", label=<{_label(outline, node, question)}>, tooltip="node {node}",'
            f' fillcolor="{colours.tint(colour, 0.06 + 0.5 * strength)}", color="{colour}",'
            f" penwidth={1 if question else 2}]"
        )
        for child, answer in zip(children, answers, strict=True):
            width = 1 + 5 * outline.tree.n_samples[child] / max(outline.tree.n_samples[0], 1)
            label = _TABLE.format(4, f'<tr><td balign="left">{answer}</td></tr>')
            lines.append(f'{node} -> {child} [id="edge-{child}", label=<{label}>, penwidth={width:.2f}]')
        if left_out := outline.left_out(node):
            lines.append(
                f'cut{node} [id="cut-{node}", label=<{_escaped(left_out)}>, style="rounded,dashed",'
                f' height=0.3, color="{colours.LINE}", fontcolor="{colours.MUTED}"]'
            )
            lines.append(f'{node} -> cut{node} [id="cut-edge-{node}", style=dashed]')
    return "\n  ".join(lines) + "\n}\n"


def _question(outline: Outline, node: int) -> tuple[str | None, list[str]]:
    """What a branch asks, and as markup the answer that leads to each child shown."""
    tree, wording = outline.tree, outline.wording
    if not tree.n_children[node]:
        return None, []
    feature, first = wording.model.features[tree.feature[node]], int(tree.first_child[node])
    missing = first + tree.missing_child[node]
    name, children = wording.name(feature.name), outline.children[node]
    if tree.n_children[node] > 2:
        return name, [_levels_of(outline, child) for child in children]
    sides = [branch_condition(tree, first + position) for position in (0, 1)]
    tests = [wording.test(side) for side in sides]
    if not all(tests):
        return name, ["missing" if child == missing else "present" for child in children]
    if feature.type == "boolean" or 0 < len(feature.levels) <= _LEVELS_ON_EDGES:
        return name, [_levels_of(outline, child) for child in children]
    # Of two sets of levels, ask for the first, unless it takes many more words.
    asked = int(isinstance(sides[0], Levels) and len(tests[1] or "") + 8 < len(tests[0] or ""))
    answers = [
        ("yes" if child == first + asked else "no") + ("<br/>or missing" if child == missing else "")
        for child in children
    ]
    return tests[asked], answers


def _levels_of(outline: Outline, child: int) -> str:
    condition = branch_condition(outline.tree, child)
    feature = outline.wording.model.features[condition.feature]
    if isinstance(condition, Levels) and not condition.missing:
        codes = sorted(condition.codes)
    else:
        codes = [code for code in range(len(feature.levels) or 2) if condition.holds(code)]
    levels = [_wrapped(outline.wording.levels(feature, codes), 20)] if codes else []
    return "<br/>or ".join(levels + ["missing"] * condition.missing)


def _label(outline: Outline, node: int, question: str | None) -> str:
    rows = [_row(f'<font point-size="12"><b>{_wrapped(question or outline.answer(node))}</b></font>')]
    rows.append(_row(_escaped(" · ".join(outline.evidence(node)))))
    if outline.verdicts.counts:
        rows += [_row(_bar(outline, node)), _row(_wrapped(outline.counts(node)))]
    if question:
        rows.append(
            _row(_wrapped(f"{'class' if outline.verdicts.counts else 'value'}: {outline.answer(node)}"))
        )
    return _TABLE.format(1, "".join(rows))


def _bar(outline: Outline, node: int) -> str:
    """The classes' shares, side by side."""
    weights = outline.verdicts.class_weights(node)
    largest = sorted(sorted(weights, key=lambda position: -weights[position])[:_BAR_CLASSES])
    edges = np.cumsum([0, *(weights[position] for position in largest)]) / sum(weights.values())
    widths = np.diff(np.rint(np.append(edges, 1) * _BAR_POINTS)).astype(int).tolist()
    fills = [*map(colours.class_colour, largest), colours.FAINT]
    cells = "".join(_swatch(fill, width, 5) for fill, width in zip(fills, widths, strict=True) if width)
    return (
        f'<table border="1" color="white" cellborder="0" cellspacing="0" cellpadding="0" fixedsize="true"'
        f' width="{_BAR_POINTS + 2}" height="7"><tr>{cells}</tr></table>'
    )


def _fills(outline: Outline) -> list[tuple[str, float]]:
    """Each shown node's colour, and its depth from 0 to 1: the purity of a class, or the size of a value."""
    verdicts, nodes = outline.verdicts, list(outline.children)
    decisions = verdicts.decisions[nodes]
    if verdicts.counts:
        even = 1 / max(verdicts.counts.n_classes, 2)
        purities = (max(verdicts.confidence(node) - even, 0) / (1 - even) for node in nodes)
        return list(zip(map(colours.class_colour, decisions.tolist()), purities, strict=True))
    values = decisions - (0 if outline.wording.model.boosting else decisions.min())
    sizes = values / (np.abs(values).max() or 1)
    return [(colours.NEGATIVE if size < 0 else colours.POSITIVE, abs(size)) for size in sizes.tolist()]


def _heading(outline: Outline) -> str:
    """The target, the key to the colours, and the notes."""
    wording = outline.wording
    rows = [
        f'<font point-size="14" color="{colours.INK}"><b>{_escaped(wording.name(wording.target))}</b></font>'
    ]
    if outline.verdicts.counts:
        every = range(outline.verdicts.counts.n_classes)
        drawn = sorted(set(outline.verdicts.decisions[list(outline.children)].tolist()))
        keys = [
            f'<font color="{colours.class_colour(each)}">■</font> {_escaped(wording.class_name(each))}'
            for each in (every if len(every) <= _LEGEND_COLUMNS else drawn[:_LEGEND_CLASSES])
        ]
        rows += ("    ".join(keys[at : at + _LEGEND_COLUMNS]) for at in range(0, len(keys), _LEGEND_COLUMNS))
    rows += [*map(_escaped, outline.notes()), " "]  # the last keeps the root at a distance
    return _TABLE.format(2, "".join(f'<tr><td align="left">{row}</td></tr>' for row in rows))


def _swatch(colour: str, width: int, height: int) -> str:
    return f'<td bgcolor="{colour}" width="{width}" height="{height}" fixedsize="true"></td>'


def _row(content: str) -> str:
    return f"<tr><td>{content}</td></tr>"


def _wrapped(text: str, width: int = _LINE_LENGTH) -> str:
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    return "<br/>".join(map(_escaped, lines)) or " "  # Graphviz refuses an empty element


def _escaped(text: str) -> str:
    """Graphviz expands escapes such as \\N even in its HTML-like labels."""
    return html.escape(text, quote=False).replace("\\", "\\\\") or " "
