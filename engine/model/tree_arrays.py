"""Trees to and from the arrays of a model file.

Kernels trust these arrays blindly, so reading checks every index that one could follow.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from engine.arrays import Floats, Ints, Mask, offsets_of
from engine.data.columns import Feature
from engine.kernel import kernel
from engine.model.container import Array, require
from engine.model.trees import PRESENT, Averages, ClassCounts, Trees, first_children

_CLASS_CRITERIA = ("gini", "entropy")
_AVERAGE_CRITERIA = ("squared_error", "poisson", "absolute_error", "residual_variance")
_FARTHEST_MOMENT = np.nextafter(2.0**63, 0)  # microseconds, in an int64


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
    stored = _stored_averages(outcomes.criterion, len(trees), branches)
    return arrays | {name: getattr(outcomes, name)[stored] for name in ("weight", "value", "impurity")}


def from_arrays(
    arrays: Mapping[str, Array], criterion: str, features: Sequence[Feature], n_classes: int | None
) -> Trees:
    tree_sizes, n_children = _whole(arrays, "tree_sizes").astype(np.int64), _whole(arrays, "n_children")
    require(len(tree_sizes) and tree_sizes.all() and tree_sizes.sum() == len(n_children), "bad tree_sizes")
    first_child = first_children(tree_sizes, n_children)
    roots = offsets_of(tree_sizes)[:-1]
    branches = n_children > 0
    require(
        (np.add.reduceat(n_children, roots, dtype=np.int64) == tree_sizes - 1).all()
        and (first_child > np.arange(len(n_children))).all()
        and (n_children != 1).all(),
        "n_children does not describe trees",
    )

    n_samples = _spread(_whole(arrays, "leaf_samples"), ~branches, "leaf_samples")
    n_rows = np.add.reduceat(n_samples, roots, dtype=np.int64)
    require(n_rows.min() > 0 and n_rows.max() < 2**31, "bad leaf_samples")
    require(criterion in (_AVERAGE_CRITERIA if n_classes is None else _CLASS_CRITERIA), "unknown criterion")
    _sum_samples(first_child, n_children, n_samples)
    trees = Trees(
        tree_sizes=tree_sizes,
        n_children=n_children,
        feature=_spread(_whole(arrays, "feature"), branches, "feature"),
        threshold=_spread(finite(arrays, "threshold"), branches, "threshold"),
        missing_child=_spread(_whole(arrays, "missing_child"), branches, "missing_child"),
        n_levels=_spread(_whole(arrays, "n_levels"), branches, "n_levels"),
        level_codes=_whole(arrays, "level_codes"),
        level_children=_whole(arrays, "level_children"),
        n_samples=n_samples,
        outcomes=_averages(arrays, criterion, len(tree_sizes), first_child, n_children)
        if n_classes is None
        else _class_counts(arrays, criterion, n_classes, len(n_children)),
    )
    _check_splits(trees, branches, features)
    _check_thresholds(trees, branches, features)
    weight = trees.outcomes.weight
    require(weight[roots].min() > 1e-300 and _weights_fall(first_child, n_children, weight), "bad weights")
    return trees


def finite(arrays: Mapping[str, Array], name: str) -> Floats:
    values = arrays[name].astype(np.float64)
    require(np.isfinite(values).all(), f"{name} is not finite")
    return values


def _whole(arrays: Mapping[str, Array], name: str) -> Ints:
    array = arrays[name]
    require(array.dtype.kind == "u" and array.max(initial=0) < 2**31, f"{name} is not whole numbers")
    return array.astype(np.int32)


def _spread(stored: Array, nodes: Mask, name: str) -> Array:
    require(len(stored) == np.count_nonzero(nodes), f"{name} has the wrong length")
    full = np.zeros(len(nodes), stored.dtype)
    full[np.flatnonzero(nodes)] = stored
    return full


def _check_splits(trees: Trees, branches: Mask, features: Sequence[Feature]) -> None:
    require(trees.feature.max() < len(features), "a split names no feature")
    require((trees.missing_child < np.maximum(trees.n_children, 1)).all(), "bad missing_child")
    n_known = np.array([len(feature.levels) for feature in features])
    is_category = np.array([feature.type == "category" for feature in features])
    on_levels = trees.n_levels > 0
    require(
        (on_levels == (is_category[trees.feature] & branches)).all()
        and (on_levels | (trees.n_children < 3)).all(),
        "a split does not suit its feature",
    )
    require(trees.n_levels.sum() == len(trees.level_codes) == len(trees.level_children), "bad n_levels")
    owner = np.flatnonzero(on_levels).repeat(trees.n_levels[on_levels])
    require(
        (trees.level_codes < n_known[trees.feature[owner]]).all()
        and (trees.level_children < trees.n_children[owner]).all()
        and ((np.diff(trees.level_codes) > 0) | (np.diff(owner) > 0)).all(),
        "a split lists bad levels",
    )


def _check_thresholds(trees: Trees, branches: Mask, features: Sequence[Feature]) -> None:
    """A date's threshold must be a date, and a boolean's must part false from true."""
    limits = {"datetime": (-_FARTHEST_MOMENT, _FARTHEST_MOMENT), "boolean": (0, np.nextafter(1, 0))}
    for kind, (least, most) in limits.items():
        of_kind = np.array([feature.type == kind for feature in features])
        if of_kind.any():
            cuts = trees.threshold[of_kind[trees.feature] & branches]
            require((((least <= cuts) & (cuts <= most)) | (cuts == PRESENT)).all(), f"bad {kind} threshold")


def _class_counts(arrays: Mapping[str, Array], criterion: str, n_classes: int, n_nodes: int) -> ClassCounts:
    sizes, codes = _whole(arrays, "class_sizes"), _whole(arrays, "class_codes")
    weights = finite(arrays, "class_weights")
    require(
        len(sizes) == n_nodes and sizes.all() and sizes.sum() == len(codes) == len(weights), "bad class_sizes"
    )
    require(codes.max() < n_classes and weights.min() > 0 and weights.max() < 1e200, "bad class counts")
    counts = ClassCounts(criterion, n_classes, sizes, codes, weights)
    rises = codes[1:] > codes[:-1]
    rises[counts.offsets[1:-1] - 1] = True
    require(rises.all(), "a node lists its classes out of order")
    return counts


def _stored_averages(criterion: str, n_trees: int, branches: Mask) -> Mask:
    """A forest stores its leaves alone where its branches follow from them, which halves the file."""
    return ~branches if n_trees > 1 and criterion == "squared_error" else np.ones(len(branches), bool)


def _averages(
    arrays: Mapping[str, Array], criterion: str, n_trees: int, first_child: Ints, n_children: Ints
) -> Averages:
    stored = _stored_averages(criterion, n_trees, n_children > 0)
    weight, value, impurity = (
        _spread(finite(arrays, name), stored, name) for name in ("weight", "value", "impurity")
    )
    if not stored.all():
        _pool_averages(first_child, n_children, weight, value, impurity)
    require(weight.min() > 0 and weight.max() < 1e200 and np.abs(value).max() < 1e101, "bad averages")
    require((impurity < 1e290 / np.maximum(weight, 1)).all(), "bad impurity")
    return Averages(criterion, weight, value, np.maximum(impurity, 0))  # rounding may leave it just below


@kernel
def _sum_samples(first_child: Ints, n_children: Ints, n_samples: Ints) -> None:
    for node in range(len(n_children) - 1, -1, -1):
        for child in range(first_child[node], first_child[node] + n_children[node]):
            n_samples[node] += n_samples[child]


@kernel
def _weights_fall(first_child: Ints, n_children: Ints, weight: Floats) -> bool:
    """No child outweighs its parent by more than rounding could explain."""
    for node in range(len(n_children)):
        for child in range(first_child[node], first_child[node] + n_children[node]):
            if weight[child] > 1.001 * weight[node]:
                return False
    return True


@kernel
def _pool_averages(
    first_child: Ints, n_children: Ints, weight: Floats, mean: Floats, variance: Floats
) -> None:
    for node in range(len(n_children) - 1, -1, -1):
        children = range(first_child[node], first_child[node] + n_children[node])
        for child in children:
            weight[node] += weight[child]
        for child in children:
            mean[node] += weight[child] / weight[node] * mean[child]
        for child in children:
            variance[node] += (
                weight[child] / weight[node] * (variance[child] + (mean[child] - mean[node]) ** 2)
            )
