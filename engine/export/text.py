"""A tree as indented text, a line for each node."""

from engine.explain.conditions import branch_condition
from engine.explain.wording import Wording
from engine.export.outline import Outline, Room

_ROOM = Room(nodes=20_000, depth=200, children=10_000)


def tree_text(wording: Wording, index: int = 0, max_depth: int | None = None) -> str:
    outline = Outline(wording, index, max_depth, _ROOM)
    lines = outline.notes()
    if outline.counts_in_order:
        names = map(wording.class_name, range(len(wording.model.classes or ())))
        lines.append(f"Counts of {wording.name(wording.target)}: [{', '.join(names)}]")

    waiting = [(0, "", "")]  # a node, what precedes its line, and what precedes its children's
    while waiting:
        node, lead, indent = waiting.pop()
        lines.append(lead + _line(outline, node))
        if left_out := outline.left_out(node):
            lines.append(indent + ("├─ " if outline.children[node] else "└─ ") + left_out)
        for place, child in enumerate(reversed(outline.children[node])):
            waiting.append(
                (child, indent + ("├─ " if place else "└─ "), indent + ("│  " if place else "   "))
            )
    return "\n".join(lines) + "\n"


def _line(outline: Outline, node: int) -> str:
    condition = outline.wording.condition(branch_condition(outline.tree, node)) if node else "all rows"
    facts = [f"node {node}", *outline.evidence(node)]
    if outline.verdicts.counts:
        facts.append(outline.counts(node))
    if outline.tree.n_children[node]:
        return f"{condition}  ({'; '.join(facts)}; {outline.answer(node)})"
    return f"{condition} → {outline.answer(node)}  ({'; '.join(facts)})"
