"""Monotonic constraints. A split on a constrained feature puts a bound between its children, which
every node below must respect."""

import numpy as np

from engine.arrays import Floats, Ints, Mask, Records
from engine.model.trees import PRESENT
from engine.train import records
from engine.train.criteria import Criterion
from engine.train.frontier import Batch, Layer
from engine.train.tally import FIRST_MEDIAN, FIRST_STAT

_LIGHTEST_SIDE = 1e-7


def forbidden_cuts(batch: Batch, layer: Layer, trials: Records, runs: Records, cuts: Floats) -> Mask:
    setting = batch.setting
    assert setting.directions is not None and layer.bounds is not None
    tried = trials[runs["trial"]]
    node = tried["node"].repeat(runs["n_cuts"])
    first, second = sides = _side_values(setting.criterion, layer.nodes, node, cuts)
    low, high = layer.bounds[:, node]
    direction = setting.directions[tried["feature"]].repeat(runs["n_cuts"])
    # A value on its bound may round to just beyond it. `bound_children` pulls it back.
    slack = records.TIE * np.abs(sides - layer.nodes["value"][node]).max(axis=0)
    outside = ((sides < low - slack) | (sides > high + slack)).any(axis=0)
    # A side's sums are the node's less the other side's, so a very light one's value is only rounding.
    unsure = cuts[:FIRST_STAT].min(axis=0) < _LIGHTEST_SIDE * layer.nodes["weight"][node]
    return np.asarray(outside | unsure | ((second - first) * direction < -slack))


def bound_children(layer: Layer, splits: Records, directions: Ints, children: Records) -> Floats:
    """The children's bounds. Their values are held within them."""
    assert layer.bounds is not None
    values = children["value"]
    bounds = child_bounds(
        layer.bounds[:, splits["node"]], directions[splits["feature"]], splits["threshold"], values
    )
    values[:] = values.clip(*bounds)
    return bounds


def child_bounds(bounds: Floats, directions: Ints, thresholds: Floats, child_values: Floats) -> Floats:
    """From (2, splits) to (2, children). Present against missing is no order, and bounds nothing."""
    middle = ((child_values[::2] + child_values[1::2]) / 2).clip(*bounds)
    bound = np.flatnonzero((directions != 0) & (thresholds != PRESENT))
    rising = directions[bound] > 0
    bounds = bounds.repeat(2, axis=1)
    bounds[1, 2 * bound + ~rising] = bounds[0, 2 * bound + rising] = middle[bound]
    return bounds


def hold_in_order(nodes: Records, directions: Ints, values: Floats) -> None:
    """Bounds the `values` of one finished tree's nodes, which are in breadth-first order."""
    bounds, level = np.array([[-np.inf], [np.inf]]), slice(0, 1)
    while (branches := nodes["n_children"][level] > 0).any():
        split = nodes[level][branches]
        level = slice(level.stop, level.stop + 2 * len(split))
        bounds = child_bounds(
            bounds[:, branches], directions[split["feature"]], split["threshold"], values[level]
        )
        values[level] = values[level].clip(*bounds)


def _side_values(criterion: Criterion, nodes: Records, node: Ints, cuts: Floats) -> Floats:
    """What each side of each cut would predict, undoing what `summary` did to the targets."""
    tally = criterion.tally
    if tally == records.MEDIANS:
        return cuts[FIRST_MEDIAN:]
    means: Floats = cuts[FIRST_STAT:FIRST_MEDIAN] / (cuts[:FIRST_STAT] + criterion.penalty)
    if tally in (records.TWO_CLASSES, records.GRADIENTS):
        return means
    centre = nodes["value"][node]
    if tally == records.POISSON:
        return np.asarray(centre + centre * means)
    unit = np.sqrt(nodes["impurity"][node] * nodes["weight"][node] / nodes["spread"][node])
    return np.asarray(centre + unit * means)
