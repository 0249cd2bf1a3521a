"""Trees to and from the arrays of a model file.

Kernels trust these arrays blindly, so reading checks every index that one could follow.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints, Mask, offsets_of
from engine.data.columns import ColumnType, Feature
from engine.kernel import inlined, kernel, uint64
from engine.model.container import Array, require
from engine.model.trees import PRESENT, Averages, ClassCounts, Trees, first_children

_CLASS_CRITERIA = ("gini", "entropy")
_AVERAGE_CRITERIA = ("squared_error", "poisson", "absolute_error", "residual_variance")
_FARTHEST_MOMENT = np.nextafter(2.0**63, 0)  # microseconds, in an int64
# A date's threshold must be a date, and a boolean's must part false from true.
_THRESHOLD_LIMITS: dict[ColumnType, tuple[float, float]] = {
    "datetime": (-_FARTHEST_MOMENT, _FARTHEST_MOMENT),
    "boolean": (0, np.nextafter(1, 0)),
}
_AVERAGES = ("weight", "value", "impurity")


def to_arrays(trees: Trees) -> dict[str, Array]:
    branches = trees.n_children > 0
    arrays = {
        "tree_sizes": trees.tree_sizes,
        "n_children": trees.n_children,
        **{
            name: getattr(trees, name)[branches]
            for name in ("feature", "threshold", "missing_child", "n_levels")
        },
        "level_codes": trees.level_codes,
        "level_children": trees.level_children,
        "leaf_samples": trees.n_samples[~branches],
    }
    outcomes = trees.outcomes
    if isinstance(outcomes, ClassCounts):
        return arrays | {
            "class_sizes": outcomes.sizes,
            "class_codes": outcomes.codes,
            "class_weights": outcomes.weights,
        }
    stored = ~branches if _pools_branches(outcomes.criterion, len(trees)) else slice(None)
    return arrays | {name: getattr(outcomes, name)[stored] for name in _AVERAGES}


class _Shape(NamedTuple):
    roots: Ints
    leaves: Ints
    branches: Ints
    first_child: Ints  # by branch, as is the next
    n_children: Ints


def from_arrays(
    arrays: Mapping[str, Array], criterion: str, features: Sequence[Feature], n_classes: int | None
) -> Trees:
    tree_sizes, n_children = _whole(arrays, "tree_sizes").astype(np.int64), _whole(arrays, "n_children")
    shape, n_nodes = _shape_of(tree_sizes, n_children), len(n_children)

    splits: dict[str, Array] = {
        name: _whole(arrays, name) for name in ("feature", "missing_child", "n_levels")
    }
    splits["threshold"] = finite(arrays, "threshold")
    levels: dict[str, Array] = {name: _whole(arrays, name) for name in ("level_codes", "level_children")}
    by_node = {name: _spread(stored, shape.branches, n_nodes, name) for name, stored in splits.items()}
    _check_splits(features, shape.n_children, **splits, **levels)

    n_samples = _spread(_whole(arrays, "leaf_samples"), shape.leaves, n_nodes, "leaf_samples")
    n_rows = np.add.reduceat(n_samples, shape.roots, dtype=np.int64)
    require(n_rows.min() > 0 and n_rows.max() < 2**31, "bad leaf_samples")
    _sum_samples(shape, n_samples)

    require(criterion in (_AVERAGE_CRITERIA if n_classes is None else _CLASS_CRITERIA), "unknown criterion")
    outcomes = (
        _averages(arrays, criterion, shape, n_nodes)
        if n_classes is None
        else _class_counts(arrays, criterion, n_classes, n_nodes)
    )
    weight = outcomes.weight
    require(weight[shape.roots].min() > 1e-300 and _weights_fall(shape, weight), "bad weights")
    return Trees(tree_sizes, n_children, **by_node, **levels, n_samples=n_samples, outcomes=outcomes)


def finite(arrays: Mapping[str, Array], name: str) -> Floats:
    stored = arrays[name]
    values = stored.astype(np.float64)
    require(stored.dtype.kind == "u" or np.isfinite(values).all(), f"{name} is not finite")
    return values


def _whole(arrays: Mapping[str, Array], name: str) -> Ints:
    stored = arrays[name]
    fits = stored.dtype.kind == "u" and (stored.itemsize < 4 or stored.max(initial=0) < 2**31)
    require(fits, f"{name} is not whole numbers")
    return stored.astype(np.int32)


def _spread(stored: Array, nodes: Ints, n_nodes: int, name: str) -> Array:
    require(len(stored) == len(nodes), f"{name} has the wrong length")
    full = np.zeros(n_nodes, stored.dtype)
    if stored.any():  # untouched zeros take no memory
        full[nodes] = stored
    return full


def _shape_of(tree_sizes: Ints, n_children: Ints) -> _Shape:
    edges, is_leaf = offsets_of(tree_sizes), n_children == 0
    require(len(tree_sizes) and tree_sizes.all() and edges[-1] == len(n_children), "bad tree_sizes")
    branches = (~is_leaf).nonzero()[0]
    widths, branch_edges = n_children.take(branches), branches.searchsorted(edges)
    first_child = first_children(branch_edges[1:] - branch_edges[:-1], widths)
    require(
        (np.add.reduceat(n_children, edges[:-1], dtype=np.int64) == tree_sizes - 1).all()
        and (first_child > branches).all()
        and widths.min(initial=2) > 1,
        "n_children does not describe trees",
    )
    return _Shape(edges[:-1], is_leaf.nonzero()[0], branches, first_child, widths)


def _check_splits(
    features: Sequence[Feature],
    n_children: Ints,
    feature: Ints,
    threshold: Floats,
    missing_child: Ints,
    n_levels: Ints,
    level_codes: Ints,
    level_children: Ints,
) -> None:
    """Leaves have no entry in these arrays."""
    require(feature.max(initial=0) < len(features), "a split names no feature")
    require((missing_child < n_children).all(), "bad missing_child")
    require(n_levels.sum() == len(level_codes) == len(level_children), "bad n_levels")
    types = [each.type for each in features]

    def on(kind: ColumnType) -> Mask:
        if kind not in types:
            return np.zeros(len(feature), bool)
        return np.array([each == kind for each in types]).take(feature)

    on_levels = on("category")
    suits = (on_levels == (n_levels > 0)) & (on_levels | (n_children == 2))
    require(suits.all(), "a split does not suit its feature")
    for kind, (least, most) in _THRESHOLD_LIMITS.items():
        cuts = threshold[on(kind)]
        require((((least <= cuts) & (cuts <= most)) | (cuts == PRESENT)).all(), f"bad {kind} threshold")
    if len(level_codes):
        n_known = np.array([len(each.levels) for each in features], np.int32).take(feature[on_levels])
        sizes, widths = n_levels[on_levels], n_children[on_levels]
        require(
            _each_ascends(sizes, level_codes)
            and (level_codes[sizes.cumsum() - 1] < n_known).all()
            and (level_children < widths.repeat(sizes)).all(),
            "a split lists bad levels",
        )


def _class_counts(arrays: Mapping[str, Array], criterion: str, n_classes: int, n_nodes: int) -> ClassCounts:
    sizes, codes = _whole(arrays, "class_sizes"), _whole(arrays, "class_codes")
    weights = finite(arrays, "class_weights")
    require(
        len(sizes) == n_nodes and sizes.min() > 0 and sizes.sum() == len(codes) == len(weights),
        "bad class_sizes",
    )
    require(codes.max() < n_classes and weights.min() > 0 and weights.max() < 1e200, "bad class counts")
    require(_each_ascends(sizes, codes), "a node lists its classes out of order")
    return ClassCounts(criterion, n_classes, sizes, codes, weights)


def _pools_branches(criterion: str, n_trees: int) -> bool:
    """A forest stores its leaves alone where its branches follow from them, which halves the file."""
    return n_trees > 1 and criterion == "squared_error"


def _averages(arrays: Mapping[str, Array], criterion: str, shape: _Shape, n_nodes: int) -> Averages:
    pooled = _pools_branches(criterion, len(shape.roots))
    stored = shape.leaves if pooled else np.arange(n_nodes)
    weight, value, impurity = (_spread(finite(arrays, name), stored, n_nodes, name) for name in _AVERAGES)
    if pooled:
        _pool_averages(shape, weight, value, impurity)
    require(weight.min() > 0 and weight.max() < 1e200 and np.abs(value).max() < 1e101, "bad averages")
    require((impurity < 1e290 / np.maximum(weight, 1)).all(), "bad impurity")
    np.maximum(impurity, 0, out=impurity)  # rounding may leave it just below
    return Averages(criterion, weight, value, impurity)


@kernel
def _each_ascends(sizes: Ints, codes: Ints) -> bool:
    """Of lists that lie end to end, none empty: `codes` fail to rise only where a list starts."""
    falls, start = 0, uint64(0)
    for position in range(len(codes) - 1):
        falls += codes[position + 1] <= codes[position]
    for size in sizes[:-1]:
        start += uint64(size)
        falls -= codes[start] <= codes[start - uint64(1)]
    return falls == 0


@inlined
def _children(shape: _Shape, branch: int) -> range:
    first = uint64(shape.first_child[branch])
    return range(first, first + uint64(shape.n_children[branch]))


@kernel
def _sum_samples(shape: _Shape, n_samples: Ints) -> None:
    for branch in range(len(shape.branches) - 1, -1, -1):
        for child in _children(shape, branch):
            n_samples[shape.branches[branch]] += n_samples[child]


@kernel
def _weights_fall(shape: _Shape, weight: Floats) -> bool:
    """No child outweighs its parent by more than rounding could explain."""
    for branch, node in enumerate(shape.branches):
        for child in _children(shape, branch):
            if weight[child] > 1.001 * weight[node]:
                return False
    return True


@kernel
def _pool_averages(shape: _Shape, weight: Floats, mean: Floats, variance: Floats) -> None:
    for branch in range(len(shape.branches) - 1, -1, -1):
        node, children = shape.branches[branch], _children(shape, branch)
        for child in children:
            weight[node] += weight[child]
        for child in children:
            mean[node] += weight[child] / weight[node] * mean[child]
        for child in children:
            variance[node] += (
                weight[child] / weight[node] * (variance[child] + (mean[child] - mean[node]) ** 2)
            )
