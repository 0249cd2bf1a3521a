"""Path-dependent TreeSHAP, as an integral that Gauss-Legendre quadrature gives exactly.

For one leaf and one feature on its path, let z be the share of the training weight that passes the path's
tests of that feature, and s be 1 if the row passes them all and 0 if not. With f(t) = z (1 - t) + s t,
the leaf gives the feature

    value * integral from 0 to 1 of  (s - z) / f(t) * (the product of every path feature's f(t))  dt.

The integrand is a polynomial of a degree below the path's count of distinct features, so half that many
points are enough. Each f is positive and nothing is ever divided back out, so depth costs no accuracy.
One walk serves all the leaves: products are carried down, their sums come back up, and each edge credits
its feature with the change that it makes to (s - z) / f.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints, offsets_of
from engine.explain.flat import flat_outputs, flat_splits
from engine.kernel import inlined, int64, kernel, uint64
from engine.model.levels import child_of_level
from engine.model.trees import Averages, Trees

# Where a row stands with an edge's feature. Floats, so that they fill a vector as the products do.
_LEFT_EARLIER, _LEAVES_HERE, _STAYS = 0.0, 1.0, 2.0
_STEP = np.dtype([("node", "u8"), ("next_child", "u8"), ("earlier", "u8"), ("cover", "f8")])
# At one point of the quadrature. For a row that stays: 1 / f, and the point's weight times (s - z) / f.
# Then the edge's change to the latter, for a row that leaves here and for one that stays.
_EDGE = np.dtype([("over", "f8"), ("rate", "f8"), ("leaving", "f8"), ("staying", "f8")])
_BLOCK_ROWS = 128
_MOST_STACK_CELLS = 2**23


class TreeShap:
    """Trees, measured for the kernel. Safe to share between threads."""

    def __init__(self, trees: Trees, n_features: int) -> None:
        self._splits, self._outcomes = flat_splits(trees), (*flat_outputs(trees), trees.outcomes.weight)
        self._centred, self._n_features = isinstance(trees.outcomes, Averages), n_features
        depths, distinct = np.zeros((2, len(trees)), np.int64)
        _measure(trees.roots, trees.parent, self._splits, np.zeros(n_features, np.int64), depths, distinct)
        n_points = np.maximum((distinct + 1) // 2, 1)
        self._stack = int(depths.max()) + 1, int(n_points.max())
        self.block_rows = max(1, min(_BLOCK_ROWS, _MOST_STACK_CELLS // (self._stack[0] * self._stack[1])))
        self.steps_a_row = int(trees.tree_sizes @ n_points)

        counts, rule_of_tree = np.unique(n_points, return_inverse=True)
        self._rules = np.concatenate([_quadrature(count) for count in counts.tolist()])
        self._plans = np.column_stack([trees.roots, offsets_of(counts)[rule_of_tree], n_points])

    def summed(self, values: Floats, chosen: slice, output: int) -> tuple[float, Floats]:
        """Over the chosen trees, the sums of one output's base value and of its (rows, features) shares."""
        (n_levels, n_points), n_rows = self._stack, len(values)
        credits = np.zeros((self._n_features, n_rows))
        room = (
            np.empty(n_levels, _STEP),
            np.zeros(self._n_features, np.uint64),
            np.empty((2, n_levels, n_rows)),
            np.empty((2, n_levels, n_points, n_rows)),
            np.empty((n_levels, n_points), _EDGE),
        )
        trees = self._splits, self._outcomes, self._plans[chosen].copy(), self._rules
        return _credit(trees, output, self._centred, values.T.copy(), room, credits), credits.T


@lru_cache(maxsize=256)
def _quadrature(n_points: int) -> Floats:
    """(points, 4): t, 1 - t, the weight, and that times (s - z) / f for a row that has left."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return np.column_stack([(1 + points) / 2, (1 - points) / 2, weights / 2, weights / (points - 1)])


@kernel
def _measure(roots: Ints, parent: Ints, splits: Any, uses: Ints, depths: Ints, distinct: Ints) -> None:
    """Each tree's depth, and the most distinct features on any of its paths."""
    first_child, n_children, feature = splits[:3]
    for tree, root in enumerate(roots):
        node, depth, n_used = root, 0, 0
        while True:
            if n_children[node]:
                n_used += uses[feature[node]] == 0
                uses[feature[node]] += 1
                node, depth = first_child[node], depth + 1
                continue
            depths[tree], distinct[tree] = max(depths[tree], depth), max(distinct[tree], n_used)
            while node != root and node + 1 == first_child[parent[node]] + n_children[parent[node]]:
                node, depth = parent[node], depth - 1
                uses[feature[node]] -= 1
                n_used -= uses[feature[node]] == 0
            if node == root:
                break
            node += 1


@kernel
def _credit(trees: Any, output: int, centred: bool, by_feature: Floats, room: Any, credits: Floats) -> float:
    """The walk is compiled twice. Told that there is one row, the compiler drops its loops over the rows."""
    if credits.shape[1] == 1:
        return _walk(trees, output, centred, by_feature, room, credits, int64(1))
    return _walk(trees, output, centred, by_feature, room, credits, credits.shape[1])


@inlined
def _walk(
    trees: Any, output: int, centred: bool, by_feature: Floats, room: Any, credits: Floats, n_rows: int
) -> float:
    """Walks each tree depth first. Every innermost loop runs over the rows, and is vectorised.

    `last_test` is, by feature, the depth of the path's lowest edge that tests it; 0 for none. A lone row's
    standing is read once, as `alone`, since the compiler must assume that any store changes it.
    """
    splits, outcomes, plans, rules = trees
    first_child, n_children, feature = splits[:3]
    path, last_test, by_row, by_point, edges = room
    goes_to, standing, products, sums = by_row[0], by_row[1], by_point[0], by_point[1]
    weight, base, one = outcomes[3], 0.0, uint64(1)
    for plan in plans:
        root, rule = uint64(plan[0]), rules[plan[1] : plan[1] + plan[2]]
        # A shift of every leaf changes no share, and a large common part would drown the small ones.
        centre = _amount(outcomes, root, output) if centred or not n_children[root] else 0.0
        base += centre
        depth = uint64(0)
        path[0].node, path[0].next_child, path[0].cover = root, 0, 1.0
        for row in range(n_rows):
            standing[0, row] = _STAYS
        for point in range(len(rule)):
            edges[0, point].over, edges[0, point].rate = 1.0, 0.0
            for row in range(n_rows):
                products[0, point, row], sums[0, point, row] = 1.0, 0.0

        while True:
            node, position = path[depth].node, path[depth].next_child
            if position == uint64(n_children[node]):
                if not depth:
                    break
                tested = uint64(feature[path[depth - one].node])
                stands, alone, credit = standing[depth], standing[depth, 0], credits[tested]
                for point in range(len(rule)):
                    leaving, staying = edges[depth, point].leaving, edges[depth, point].staying
                    for row in range(n_rows):
                        total, stand = sums[depth, point, row], alone if n_rows == 1 else stands[row]
                        sums[depth - one, point, row] += total
                        credit[row] += total * _by_standing(stand, 0.0, leaving, staying)
                last_test[tested] = path[depth].earlier
                depth -= one
                continue
            path[depth].next_child += one
            tested, child, below = uint64(feature[node]), uint64(first_child[node]) + position, depth + one
            if not position:
                _route(splits, node, by_feature[tested], goes_to[depth], n_rows)
            amount = _amount(outcomes, child, output)
            if amount == 0 and not centred:  # no leaf below holds this class
                continue

            earlier, stands, credit = last_test[tested], standing[below], credits[tested]
            stood, goes = standing[earlier], goes_to[depth]
            for row in range(n_rows):
                here = _STAYS if goes[row] == int64(position) else _LEAVES_HERE
                stands[row] = here if stood[row] == _STAYS else _LEFT_EARLIER
            alone, share = stands[0], weight[child] / weight[node]
            cover = path[earlier].cover * share
            if n_children[child]:
                for point in range(len(rule)):
                    edge = edges[below, point]
                    leaves, stays, measures = _follow(rule[point], cover, edges[earlier, point])
                    edge.over, edge.rate, edge.leaving, edge.staying = measures
                    for row in range(n_rows):
                        factor = _by_standing(alone if n_rows == 1 else stands[row], share, leaves, stays)
                        products[below, point, row] = products[depth, point, row] * factor
                        sums[below, point, row] = 0.0
                depth, step = below, path[below]
                step.node, step.next_child, step.earlier, step.cover = child, 0, earlier, cover
                last_test[tested] = depth
                continue

            value = amount - centre
            base += value * (weight[child] / weight[root])
            for point in range(len(rule)):  # down to the leaf and up again in one pass
                leaves, stays, (_, _, leaving, staying) = _follow(rule[point], cover, edges[earlier, point])
                for row in range(n_rows):
                    stand = alone if n_rows == 1 else stands[row]
                    factor = _by_standing(stand, value * share, value * leaves, value * stays)
                    total = products[depth, point, row] * factor
                    sums[depth, point, row] += total
                    credit[row] += total * _by_standing(stand, 0.0, leaving, staying)
    return base


@inlined
def _follow(point: Floats, cover: float, earlier: Any) -> Any:
    """An edge's factors of the product, for a row that leaves here and one that stays, and its `_EDGE`."""
    t, rest, weight, rate_once_left = point[0], point[1], point[2], point[3]
    old_over, old_rate = earlier.over, earlier.rate
    left = cover * rest
    over = 1 / (left + t)
    rate = weight * (1 - cover) * over
    return left * old_over, (left + t) * old_over, (over, rate, rate_once_left - old_rate, rate - old_rate)


@inlined
def _by_standing(stands: float, left_earlier: float, leaves_here: float, stays: float) -> float:
    left = leaves_here if stands == _LEAVES_HERE else left_earlier
    return stays if stands == _STAYS else left


@inlined
def _amount(outcomes: Any, node: int, output: int) -> float:
    offsets, columns, amounts, _ = outcomes
    for listed in range(uint64(offsets[node]), uint64(offsets[node + uint64(1)])):
        if columns[listed] == output:
            return float(amounts[listed])
    return 0.0


@inlined
def _route(splits: Any, node: int, values: Floats, goes_to: Floats, n_rows: int) -> None:
    """The position of the child that each row goes to."""
    missing_child, thresholds, offsets, codes, children = splits[3:]
    missing, threshold = missing_child[node], thresholds[node]
    start, stop = offsets[node], offsets[node + uint64(1)]
    if start == stop:
        for row in range(n_rows):
            goes_to[row] = missing if values[row] != values[row] else values[row] > threshold
        return
    for row in range(n_rows):
        goes_to[row] = child_of_level(codes, children, start, stop - start, values[row], missing)
