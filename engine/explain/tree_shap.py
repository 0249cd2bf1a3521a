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
from engine.kernel import inlined, kernel
from engine.model.trees import Averages, Trees

# Where a row stands with an edge's feature. Floats, so that they fill a vector as the products do.
_LEFT_EARLIER, _LEAVES_HERE, _STAYS = 0.0, 1.0, 2.0
_STEP = np.dtype([("node", "i8"), ("next_child", "i8"), ("earlier", "i8"), ("cover", "f8")])
_BLOCK_ROWS = 128
_MOST_STACK_CELLS = 2**23


class TreeShap:
    """Trees, measured for the kernel. Safe to share between threads."""

    def __init__(self, trees: Trees, n_features: int) -> None:
        self._trees, self._n_features = trees, n_features
        self._shape = tuple(
            array.astype(np.int32, copy=False)
            for array in (trees.n_children, trees.feature, trees.missing_child)
        )
        depths, distinct = np.zeros((2, len(trees)), np.int64)
        uses = np.zeros(n_features, np.int64)
        n_children, feature, _ = self._shape
        _measure(trees.roots, trees.parent, trees.first_child, n_children, feature, uses, depths, distinct)
        self._n_points = np.maximum((distinct + 1) // 2, 1)
        self._stack = int(depths.max()) + 1, int(self._n_points.max())
        self.block_rows = max(1, min(_BLOCK_ROWS, _MOST_STACK_CELLS // (self._stack[0] * self._stack[1])))
        self.steps_a_row = int(trees.tree_sizes @ self._n_points)

        counts, rule_of_tree = np.unique(self._n_points, return_inverse=True)
        self._rules = np.concatenate([_quadrature(count) for count in counts.tolist()])
        self._first_point = offsets_of(counts)[rule_of_tree]

    def summed(self, values: Floats, chosen: slice, output: int) -> tuple[float, Floats]:
        """Over the chosen trees, the sums of one output's base value and of its (rows, features) shares."""
        trees, (n_levels, n_points), n_rows = self._trees, self._stack, len(values)
        offsets, columns, amounts = trees.outcomes.sparse_outputs
        codes, children = (
            each.astype(np.int32, copy=False) for each in (trees.level_codes, trees.level_children)
        )
        credits = np.zeros((self._n_features, n_rows))
        base = _credit(
            (trees.first_child, *self._shape, trees.threshold, trees.level_offsets, codes, children),
            (offsets, columns.astype(np.int32, copy=False), amounts, trees.outcomes.weight),
            np.column_stack([trees.roots, self._first_point, self._n_points])[chosen].copy(),
            self._rules,
            output,
            isinstance(trees.outcomes, Averages),
            values.T.copy(),
            np.empty(n_levels, _STEP),
            np.zeros(self._n_features, np.int64),
            np.empty((2, n_levels, n_rows)),
            np.empty((2, n_levels, n_points, n_rows)),
            np.empty((n_levels, n_points, 2)),
            credits,
        )
        return base, credits.T


@lru_cache(maxsize=256)
def _quadrature(n_points: int) -> Floats:
    """(points, 3): t, 1 - t and the weight."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return np.column_stack([1 + points, 1 - points, weights]) / 2


@kernel
def _measure(
    roots: Ints,
    parent: Ints,
    first_child: Ints,
    n_children: Ints,
    feature: Ints,
    uses: Ints,
    depths: Ints,
    distinct: Ints,
) -> None:
    """Each tree's depth, and the most distinct features on any of its paths."""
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
def _credit(
    splits: Any,
    outcomes: Any,
    plans: Ints,
    rules: Floats,
    output: int,
    centred: bool,
    by_feature: Floats,
    path: Any,
    last_test: Ints,
    by_row: Floats,
    by_point: Floats,
    rates: Floats,
    credits: Floats,
) -> float:
    """Walks each tree depth first. Every innermost loop runs over the rows, and is vectorised.

    `last_test` is, by feature, the depth of the path's lowest edge that tests it; 0 for none.
    """
    first_child, n_children, feature = splits[:3]
    weight = outcomes[3]
    goes_to, standing = by_row[0], by_row[1]
    products, sums = by_point[0], by_point[1]
    n_rows, base = credits.shape[1], 0.0
    for plan in plans:
        root, rule = plan[0], rules[plan[1] : plan[1] + plan[2]]
        # A shift of every leaf changes no share, and a large common part would drown the small ones.
        centre = _amount(outcomes, root, output) if centred or not n_children[root] else 0.0
        base += centre
        depth = 0
        path[0].node, path[0].next_child, path[0].cover = root, 0, 1.0
        for row in range(n_rows):
            standing[0, row] = _STAYS
        for point in range(len(rule)):
            for row in range(n_rows):
                products[0, point, row], sums[0, point, row] = 1.0, 0.0

        while depth or path[0].next_child < n_children[root]:
            node, position = path[depth].node, path[depth].next_child
            if position == n_children[node]:
                tested = feature[path[depth - 1].node]
                for point in range(len(rule)):
                    below, above = sums[depth, point], sums[depth - 1, point]
                    _rise(standing[depth], rates[depth, point], below, above, credits[tested])
                last_test[tested] = path[depth].earlier
                depth -= 1
                continue
            path[depth].next_child += 1
            tested, child = feature[node], first_child[node] + position
            if position == 0:
                _route(splits, node, by_feature[tested], goes_to[depth])
            amount = _amount(outcomes, child, output)
            if amount == 0 and not centred:  # no leaf below holds this class
                continue

            earlier, stands = last_test[tested], standing[depth + 1]
            stood, goes = standing[earlier], goes_to[depth]
            for row in range(n_rows):
                here = _STAYS if goes[row] == position else _LEAVES_HERE
                stands[row] = here if stood[row] == _STAYS else _LEFT_EARLIER
            share, old_cover = weight[child] / weight[node], path[earlier].cover
            cover, value, credit = old_cover * share, amount - centre, credits[tested]
            for point in range(len(rule)):
                t, rest, importance = rule[point, 0], rule[point, 1], rule[point, 2]
                over_old, staying = 1 / (old_cover * rest + t), cover * rest + t
                factors = share, cover * rest * over_old, staying * over_old
                rate, old_rate = rates[depth + 1, point], (1 - old_cover) * over_old
                rate[0] = importance * (-1 / rest - old_rate)
                rate[1] = importance * ((1 - cover) / staying - old_rate)
                if n_children[child]:
                    below = products[depth + 1, point]
                    _descend(stands, factors, products[depth, point], below, sums[depth + 1, point])
                else:
                    _visit_leaf(
                        stands, factors, rate, value, products[depth, point], sums[depth, point], credit
                    )
            if n_children[child]:
                depth += 1
                step = path[depth]
                step.node, step.next_child, step.earlier, step.cover = child, 0, earlier, cover
                last_test[tested] = depth
            else:
                base += value * (weight[child] / weight[root])
    return base


@inlined
def _by_standing(stands: float, left_earlier: float, leaves_here: float, stays: float) -> float:
    left = leaves_here if stands == _LEAVES_HERE else left_earlier
    return stays if stands == _STAYS else left


@inlined
def _descend(stands: Floats, factors: Any, above: Floats, below: Floats, sums: Floats) -> None:
    for row in range(len(stands)):
        below[row] = above[row] * _by_standing(stands[row], factors[0], factors[1], factors[2])
        sums[row] = 0.0


@inlined
def _rise(stands: Floats, rate: Floats, below: Floats, above: Floats, credit: Floats) -> None:
    leaving, staying = rate[0], rate[1]
    for row in range(len(stands)):
        total, standing = below[row], stands[row]
        above[row] += total
        credit[row] += total * _by_standing(standing, 0.0, leaving, staying)


@inlined
def _visit_leaf(
    stands: Floats, factors: Any, rate: Floats, value: float, products: Floats, sums: Floats, credit: Floats
) -> None:
    """Down and up again in one pass."""
    leaving, staying = rate[0], rate[1]
    for row in range(len(stands)):
        standing = stands[row]
        total = products[row] * _by_standing(
            standing, value * factors[0], value * factors[1], value * factors[2]
        )
        sums[row] += total
        credit[row] += total * _by_standing(standing, 0.0, leaving, staying)


@inlined
def _amount(outcomes: Any, node: int, output: int) -> float:
    offsets, columns, amounts, _ = outcomes
    for listed in range(offsets[node], offsets[node + 1]):
        if columns[listed] == output:
            return float(amounts[listed])
    return 0.0


@inlined
def _route(splits: Any, node: int, values: Floats, goes_to: Floats) -> None:
    """The position of the child that each row goes to."""
    missing_child, thresholds, offsets, codes, children = splits[3:]
    missing, threshold, start, stop = missing_child[node], thresholds[node], offsets[node], offsets[node + 1]
    if start == stop:
        for row in range(len(values)):
            goes_to[row] = missing if values[row] != values[row] else values[row] > threshold
        return
    for row in range(len(values)):
        first, size = start, stop - start
        while size > 1:
            half = size >> 1
            first += half * (codes[first + half] <= values[row])
            size -= half
        goes_to[row] = children[first] if codes[first] == values[row] else missing
