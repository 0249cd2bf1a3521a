"""The definition of a best split, written for clarity and nothing else. The engine is held to it."""

import itertools

import numpy as np


def impurity(criterion, target, weights):
    shares = weights / weights.sum()
    if criterion in ("gini", "entropy"):
        classes = np.array([shares[target == label].sum() for label in np.unique(target)])
        return 1 - (classes**2).sum() if criterion == "gini" else -(classes * np.log2(classes)).sum()
    mean = shares @ target
    if criterion == "squared_error":
        return shares @ (target - mean) ** 2
    if criterion == "poisson":
        positive = target > 0
        return shares[positive] @ (target[positive] * np.log(target[positive] / mean))
    return min(shares @ np.abs(target - centre) for centre in target)


def gain(criterion, target, weights, child_of_row):
    sides = [child_of_row == child for child in np.unique(child_of_row)]
    left_over = sum(weights[side].sum() * impurity(criterion, target[side], weights[side]) for side in sides)
    return impurity(criterion, target, weights) - left_over / weights.sum()


def two_way_splits(column, categorical):
    """Every way to send a column's rows to two children, as a mask of those that go second."""
    missing = np.isnan(column)
    values = np.unique(column[~missing])
    if categorical:
        subsets = (some for size in range(len(values) + 1) for some in itertools.combinations(values, size))
        masks = [np.isin(column, subset) for subset in subsets]
    else:
        masks = [column > value for value in values]
    return [mask | (missing & side) for mask in masks for side in (False, True)]


def best_gain(criterion, examples, rows, min_rows=1, min_weight=0.0, multiway=False):
    """None where no split is allowed."""
    target, weights = examples.target[rows], weights_of(examples)[rows]
    gains = []
    for position, feature in enumerate(examples.features):
        column, categorical = examples.values[rows, position], feature.type == "category"
        options = (
            [np.nan_to_num(column, nan=-1)]
            if multiway and categorical
            else two_way_splits(column, categorical)
        )
        for child_of_row in options:
            sides = [child_of_row == child for child in np.unique(child_of_row)]
            if len(sides) > 1 and all(
                side.sum() >= min_rows
                and weights[side].sum() >= min_weight * (1 - 1e-12)
                and (criterion != "poisson" or target[side].any())
                for side in sides
            ):
                gains.append(gain(criterion, target, weights, child_of_row))
    return max(gains, default=None)


def weights_of(examples):
    return np.ones(len(examples)) if examples.weights is None else examples.weights


def child_of(tree, node, value):
    if tree.n_levels[node]:
        listed = slice(*tree.level_offsets[node : node + 2])
        children = dict(
            zip(tree.level_codes[listed].tolist(), tree.level_children[listed].tolist(), strict=True)
        )
        return children.get(value, tree.missing_child[node])
    return tree.missing_child[node] if np.isnan(value) else int(value > tree.threshold[node])


def rows_by_node(tree, values):
    rows = {0: np.arange(len(values))}
    for node, n_children in enumerate(tree.n_children):
        children = np.array([child_of(tree, node, value) for value in values[rows[node], tree.feature[node]]])
        for child in range(n_children):
            rows[tree.first_child[node] + child] = rows[node][children == child]
    return rows
