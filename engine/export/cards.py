"""What a picture of a tree shows, whichever way it is drawn. Text here is plain, and broken into lines."""

import textwrap
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from engine.explain.conditions import Levels, branch_condition
from engine.explain.wording import Wording
from engine.export import colours
from engine.export.outline import Outline, Room

# Verdana is as wide as DejaVu Sans, so text laid out for the one fits its box in any browser.
FONT = "DejaVu Sans,Verdana,sans-serif"
BAR_POINTS = 96
_LINE_LENGTH, _EDGE_LINE_LENGTH = 34, 20
_LEVELS_ON_EDGES = 4
_BAR_CLASSES, _LEGEND_CLASSES, _LEGEND_COLUMNS = 8, 32, 8


class Branch(NamedTuple):
    child: int
    answer: list[str]
    thickness: float


class Card(NamedTuple):
    node: int
    title: list[str]  # the question, or a leaf's answer
    evidence: str
    bar: list[tuple[str, int]]  # the classes' shares, as colours and widths
    details: list[str]
    colour: str
    fill: str
    border: int
    branches: list[Branch]
    left_out: str | None


class Picture(NamedTuple):
    title: str
    legend: list[list[tuple[str, str]]]  # rows of colours and their classes
    notes: list[str]
    cards: list[Card]  # parents first


def tree_picture(wording: Wording, index: int, max_depth: int | None, room: Room) -> Picture:
    outline = Outline(replace(wording, brief=True), index, max_depth, room)
    fills = zip(outline.children, _fills(outline), strict=True)
    cards = [_card(outline, node, *fill) for node, fill in fills]
    return Picture(outline.wording.name(wording.target), _legend(outline), outline.notes(), cards)


def _card(outline: Outline, node: int, colour: str, strength: float) -> Card:
    question, answers = _question(outline, node)
    has_classes, n_samples = outline.verdicts.counts is not None, outline.tree.n_samples
    details = _wrapped(outline.counts(node)) if has_classes else []
    if question is not None:
        details += _wrapped(f"{'class' if has_classes else 'value'}: {outline.answer(node)}")
    return Card(
        node=node,
        title=_wrapped(outline.answer(node) if question is None else question),
        evidence=" · ".join(outline.evidence(node)),
        bar=_bar(outline.verdicts.class_weights(node)) if has_classes else [],
        details=details,
        colour=colour,
        fill=colours.tint(colour, 0.06 + 0.5 * strength),
        border=2 if question is None else 1,
        branches=[
            Branch(child, answer, round(1 + 5 * int(n_samples[child]) / max(int(n_samples[0]), 1), 2))
            for child, answer in zip(outline.children[node], answers, strict=True)
        ],
        left_out=outline.left_out(node),
    )


def _question(outline: Outline, node: int) -> tuple[str | None, list[list[str]]]:
    """What a branch asks, and the answer that leads to each child shown."""
    tree, wording = outline.tree, outline.wording
    if not tree.n_children[node]:
        return None, []
    feature, first = wording.model.features[tree.feature[node]], int(tree.first_child[node])
    missing = first + int(tree.missing_child[node])
    name, children = wording.name(feature.name), outline.children[node]
    if tree.n_children[node] > 2:
        return name, [_levels_of(outline, child) for child in children]
    sides = [branch_condition(tree, first + position) for position in (0, 1)]
    tests = [wording.test(side) for side in sides]
    if not all(tests):
        return name, [["missing" if child == missing else "present"] for child in children]
    if feature.type == "boolean" or 0 < len(feature.levels) <= _LEVELS_ON_EDGES:
        return name, [_levels_of(outline, child) for child in children]
    # Of two sets of levels, ask for the first, unless it takes many more words.
    asked = int(isinstance(sides[0], Levels) and len(tests[1] or "") + 8 < len(tests[0] or ""))
    return tests[asked], [
        ["yes" if child == first + asked else "no"] + ["or missing"] * (child == missing)
        for child in children
    ]


def _levels_of(outline: Outline, child: int) -> list[str]:
    condition = branch_condition(outline.tree, child)
    feature = outline.wording.model.features[condition.feature]
    if isinstance(condition, Levels) and not condition.missing:
        codes = sorted(condition.codes)
    else:
        codes = [code for code in range(len(feature.levels) or 2) if condition.holds(code)]
    if not codes:
        return ["missing"] * condition.missing
    levels = _wrapped(outline.wording.levels(feature, codes), _EDGE_LINE_LENGTH)
    return levels + ["or missing"] * condition.missing


def _bar(weights: dict[int, float]) -> list[tuple[str, int]]:
    largest = sorted(sorted(weights, key=lambda position: -weights[position])[:_BAR_CLASSES])
    total = sum(weights.values())
    ends = [round(end / total * BAR_POINTS) for end in accumulate(weights[each] for each in largest)]
    fills = [*map(colours.class_colour, largest), colours.FAINT]
    spans = zip(fills, pairwise([0, *ends, BAR_POINTS]), strict=True)
    return [(fill, end - start) for fill, (start, end) in spans if end > start]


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


def _legend(outline: Outline) -> list[list[tuple[str, str]]]:
    """Every class; or of many, those that colour a node."""
    verdicts = outline.verdicts
    if not verdicts.counts:
        return []
    shown = list(range(verdicts.counts.n_classes))
    if len(shown) > _LEGEND_COLUMNS:
        shown = sorted(set(verdicts.decisions[list(outline.children)].tolist()))[:_LEGEND_CLASSES]
    keys = [(colours.class_colour(each), outline.wording.class_name(each)) for each in shown]
    return [keys[at : at + _LEGEND_COLUMNS] for at in range(0, len(keys), _LEGEND_COLUMNS)]


def _wrapped(text: str, width: int = _LINE_LENGTH) -> list[str]:
    if len(text) <= width:
        return [text]
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or [""]
