"""Trees as this package's kernels take them: plain tuples of arrays."""

from typing import Any

from engine.arrays import Floats, Ints
from engine.model.trees import Trees


def flat_splits(trees: Trees) -> tuple[Any, ...]:
    return (
        trees.first_child,
        trees.n_children,
        trees.feature,
        trees.missing_child,
        trees.threshold,
        trees.level_offsets,
        trees.level_codes,
        trees.level_children,
    )


def flat_outputs(trees: Trees, n_scores: int = 1) -> tuple[Ints, Ints, Floats]:
    """As `sparse_outputs`. Boosted trees take turns among `n_scores` columns."""
    offsets, columns, amounts = trees.outcomes.sparse_outputs
    if n_scores > 1:  # of the same type, or the kernels would compile again
        columns = (trees.tree_of_node % n_scores).astype(columns.dtype)
    return offsets, columns, amounts
