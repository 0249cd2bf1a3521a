"""Turns the layers of a finished growth into `Trees`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints, Records, concatenated, offsets_of, ranges
from engine.model.trees import Averages, ClassCounts, Trees
from engine.train.records import LEVEL
from engine.train.setting import Setting
from engine.train.thresholds import midpoints, whole_moments

_THRESHOLDS_AT_ONCE = 2**15


@dataclass
class Pieces:
    """What the steps of a growth made, under its depth and first sample, in whatever order they ran."""

    nodes: dict[tuple[int, int], Records] = field(default_factory=dict)
    counts: dict[tuple[int, int], Records] = field(default_factory=dict)
    levels: dict[tuple[int, int], Records] = field(default_factory=dict)


def assemble(setting: Setting, pieces: Pieces, n_trees: int) -> Trees:
    # Children lie within their parents' samples, so depth and then first sample is breadth-first order.
    nodes = _in_order(pieces.nodes)
    order: Any = slice(None)
    tree_sizes = np.array([len(nodes)])
    if n_trees > 1:
        order = nodes["tree"].astype(np.uint16).argsort(kind="stable")
        tree_sizes = np.bincount(nodes["tree"])

    def column(name: str) -> Any:
        return np.ascontiguousarray(nodes[name][order])

    def by_tree(listed: Records, size_name: str) -> Records:
        if n_trees == 1 or not len(listed):
            return listed
        return listed.take(ranges(offsets_of(nodes[size_name])[:-1][order], column(size_name)))

    n_levels = column("n_levels")
    levels = np.empty(0, LEVEL)
    if pieces.levels:
        levels = by_tree(_in_order(pieces.levels), "n_levels")
        levels = levels.take((np.arange(len(nodes)).repeat(n_levels) << 32 | levels["code"]).argsort())

    classes = setting.ranked.examples.classes
    outcomes: ClassCounts | Averages
    if classes is None:
        outcomes = Averages(setting.criterion.name, column("weight"), column("value"), column("impurity"))
    else:
        counts = by_tree(_in_order(pieces.counts), "n_classes")
        sizes = column("n_classes")
        outcomes = ClassCounts(
            setting.criterion.name, len(classes), sizes, counts["code"].copy(), counts["weight"].copy()
        )
    _place_thresholds(setting, nodes)
    return Trees(
        tree_sizes=tree_sizes,
        n_children=column("n_children"),
        feature=column("feature"),
        threshold=column("threshold"),
        missing_child=column("missing_child"),
        n_levels=n_levels,
        level_codes=levels["code"].copy(),
        level_children=levels["child"].copy(),
        n_samples=(nodes["stop"] - nodes["start"])[order].view(np.int32),
        outcomes=outcomes,
    )


def _in_order(pieces: dict[tuple[int, int], Records]) -> Records:
    return concatenated([pieces.pop(place) for place in sorted(pieces)])


def _place_thresholds(setting: Setting, nodes: Records) -> None:
    examples = setting.ranked.examples
    is_date = np.array([feature.type == "datetime" for feature in examples.features])
    thresholds = nodes["threshold"]
    between_rows = (nodes["row_below"] != nodes["row_above"]).nonzero()[0]
    for start in range(0, len(between_rows), _THRESHOLDS_AT_ONCE):
        chosen = between_rows[start : start + _THRESHOLDS_AT_ONCE]
        feature: Ints = nodes["feature"][chosen]
        below, above = (examples.values[nodes[row][chosen], feature] for row in ("row_below", "row_above"))
        placed: Floats = (
            thresholds[chosen] if setting.params.splitter == "random" else midpoints(below, above)
        )
        if is_date.any():
            dates = is_date[feature]
            placed[dates] = whole_moments(placed[dates], below[dates], above[dates])
        thresholds[chosen] = placed
