"""Trees as this package's kernels take them. Models store narrower types, and each would compile anew."""

from typing import Any

import numpy as np

from engine.arrays import Floats, Ints
from engine.model.trees import Trees


def flat_splits(trees: Trees) -> tuple[Any, ...]:
    n_children, feature, missing_child, codes, children = (
        getattr(trees, name).astype(np.int32, copy=False)
        for name in ("n_children", "feature", "missing_child", "level_codes", "level_children")
    )
    first_child, threshold, offsets = trees.first_child, trees.threshold, trees.level_offsets
    return first_child, n_children, feature, missing_child, threshold, offsets, codes, children


def flat_outputs(trees: Trees, n_scores: int = 1) -> tuple[Ints, Ints, Floats]:
    """As `sparse_outputs`. Boosted trees take turns among `n_scores` columns."""
    offsets, columns, amounts = trees.outcomes.sparse_outputs
    if n_scores > 1:
        columns = trees.tree_of_node % n_scores
    return offsets, columns.astype(np.int32, copy=False), amounts
