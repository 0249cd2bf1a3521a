"""Every model as the exports see it: scores that start somewhere, add up terms, and pass through a link."""

from typing import Literal, NamedTuple

import numpy as np

from engine.arrays import Floats, Ints, offsets_of
from engine.model.model import Linear, Link, Model, term_counts
from engine.predict.sums import empty_sums, n_scores


class Sums(NamedTuple):
    starts: Floats
    link: Link | Literal["mean"]  # of the trees, where they are not boosted


class LeafOutputs(NamedTuple):
    """What one tree's leaves add to the scores, in node order."""

    leaves: Ints  # counted from the root
    scores: Ints
    amounts: Floats


def sums_of(model: Model) -> Sums:
    if isinstance(model.body, Linear):
        return Sums(model.body.intercepts, "logit" if len(model.classes or ()) == 2 else "softmax")
    return Sums(empty_sums(model, 1)[0], model.boosting.link if model.boosting else "mean")


def nodes_of(model: Model, index: int) -> slice:
    root = int(model.trees.roots[index])
    return slice(root, root + int(model.trees.tree_sizes[index]))


def leaf_outputs(model: Model, index: int) -> LeafOutputs:
    trees, nodes = model.trees, nodes_of(model, index)
    offsets, outputs, amounts = trees.outcomes.sparse_outputs
    edges = offsets[nodes.start : nodes.stop + 1]
    owners = np.arange(len(edges) - 1).repeat(np.diff(edges))
    kept = np.flatnonzero(trees.n_children[nodes][owners] == 0)
    listed = edges[0] + kept
    return LeafOutputs(owners[kept], outputs[listed] + index % n_scores(model), amounts[listed])


def linear_terms(model: Model) -> list[tuple[float, float, Floats]]:
    """Each feature's centre, scale and (terms, scores) of coefficients. Trees have none."""
    linear = model.body
    if not isinstance(linear, Linear):
        return []
    blocks = np.split(linear.coefficients, offsets_of(np.array(term_counts(model.features)))[1:-1])
    return list(zip(linear.centre.tolist(), linear.scale.tolist(), blocks, strict=True))
