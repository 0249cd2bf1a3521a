"""A booster's parameters and training rows, turned into what the kernels read."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from engine.arrays import Floats, Ints, Records
from engine.params import BoostingParams, TreeParams
from engine.train.boost.bins import Bins
from engine.train.boost.records import LIMITS
from engine.train.criteria import gradient_criterion
from engine.train.ranking import Ranked
from engine.train.setting import NO_LIMIT, Setting

_MIN_CURVATURE = 1e-3  # in a leaf, as in scikit-learn; but it is relative to the mean weight
# Round after round, boosting would pick up what a subset of more levels than this gains by chance.
_FEW_LEVELS = 3
_BINS_A_STEP = 2**18


@dataclass(frozen=True)
class BoostSetting:
    params: BoostingParams
    tree: Setting  # of a regression tree whose ranks are bins
    bins: Bins
    limits: Records
    codes: Ints  # (features, bins): the level in each bin of a category
    most_levels: int
    limits_leaves: bool
    mean_weight: float

    @classmethod
    def of(
        cls, ranked: Ranked, rows: Ints, weights: Floats | None, params: BoostingParams, threads: int
    ) -> Self:
        bins = Bins.of(ranked, rows, np.empty(0) if weights is None else weights, params.max_bins, threads)
        mean_weight = 1.0 if weights is None else float(weights.mean())
        l2, least = params.l2_regularization / mean_weight, _MIN_CURVATURE
        if params.loss == "poisson":  # its curvature is in the target's own units
            least *= min(1.0, np.average(ranked.examples.target[rows], weights=weights))

        tree_params = TreeParams(
            criterion="squared_error",
            min_samples_leaf=params.min_samples_leaf,
            monotonic_cst=params.monotonic_cst,
        )
        plain = replace(ranked, examples=replace(ranked.examples, classes=None, weights=None))
        tree = Setting.of(plain, rows, tree_params)
        criterion = gradient_criterion(l2, tree.directions is not None)
        tree.rules["tally"], tree.rules["min_weight_leaf"] = criterion.tally, least
        tree.rules["every_subset"] = False
        tree.features["missing_rank"] = bins.missing_bin
        guarded = tree.features["many_levels"] = ranked.categorical & (bins.missing_bin > _FEW_LEVELS)
        tree = replace(
            tree,
            criterion=criterion,
            has_many_levels=any(guarded),
            needs_arranging=bins.has_missing or any(ranked.categorical),
        )

        most_leaves, room_for = params.max_leaf_nodes or NO_LIMIT, len(rows) // params.min_samples_leaf
        limits = np.zeros(1, LIMITS)
        limits["max_splits"] = max(min(most_leaves, room_for) - 1, 0)
        limits["max_depth"] = params.max_depth or NO_LIMIT
        limits["min_samples_leaf"] = params.min_samples_leaf
        limits["count_bits"], limits["min_curvature"], limits["l2"] = len(rows).bit_length(), least, l2
        limits["most_at_once"] = 1 + _BINS_A_STEP // bins.offsets[-1]
        codes = np.take_along_axis(ranked.ranks, bins.end_rows[0], axis=1)
        most_levels = int(bins.missing_bin[ranked.categorical].max(initial=0))
        return cls(params, tree, bins, limits, codes, most_levels, most_leaves < room_for, mean_weight)
