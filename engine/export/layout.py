"""Where the parts of a drawing go: how wide a text is, and how a tree's nodes stand side by side."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

# In ems of DejaVu Sans, rounded up. The viewer sets the text, so its exact width cannot be known.
_WIDTHS = {" ',./:;IJ\\fijl|·-": 0.35, "!()[]rt": 0.42, "csz": 0.55, "#&+<=>^~≤wM": 0.87, "%@mW…": 1.0}
_WIDTHS |= {"жшщюф": 0.95, "ЖШЩЮЉЊ": 1.1}
_BOLD = 1.15


def text_width(text: str, size: float, bold: bool = False) -> float:
    return sum(map(_ems, text)) * size * (_BOLD if bold else 1)


@lru_cache(maxsize=4096)
def _ems(character: str) -> float:
    if width := next((width for alike, width in _WIDTHS.items() if character in alike), None):
        return width
    if unicodedata.combining(character):
        return 0.0
    if unicodedata.category(character) == "So":  # an emoji
        return 1.25
    if unicodedata.east_asian_width(character) in ("W", "F"):
        return 1.0
    is_latin = unicodedata.normalize("NFD", character)[0].isascii()
    return (0.78 if character.isupper() else 0.64) * (1 if is_latin else 1.15)


def centres(
    children: Mapping[str, Sequence[str]], reaches: Mapping[str, tuple[float, float]]
) -> dict[str, float]:
    """Each node's place across the page, the leftmost reaching to 0.

    `children` has parents first, and `reaches` says how far each node extends to its left and right. Subtrees
    are pushed together until they touch at some depth, and a parent stands midway over its children.
    """
    places = dict.fromkeys(children, 0.0)  # from the parent, until the last step
    contours: dict[str, list[tuple[float, float]]] = {}  # a subtree's two sides, at each depth
    for node in reversed(list(children)):
        below: list[tuple[float, float]] = []
        for child in children[node]:
            contour = contours.pop(child)
            overlaps = (taken[1] - wanted[0] for taken, wanted in zip(below, contour, strict=False))
            places[child] = shift = max(overlaps, default=0.0)
            below[: len(contour)] = [
                (below[depth][0] if depth < len(below) else left + shift, right + shift)
                for depth, (left, right) in enumerate(contour)
            ]
        middle = places[children[node][-1]] / 2 if below else 0.0
        for child in children[node]:
            places[child] -= middle
        left, right = reaches[node]
        contours[node] = [(-left, right), *((left - middle, right - middle) for left, right in below)]

    [(root, contour)] = contours.items()
    places[root] = -min(left for left, _ in contour)
    for node, each in children.items():
        for child in each:
            places[child] += places[node]
    return places
