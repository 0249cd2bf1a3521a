"""Parameters and training rows, turned into what the kernels read."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from engine.arrays import Floats, Ints, Records
from engine.data.examples import Examples
from engine.errors import InputError
from engine.params import (
    MANY_LEVELS,
    AnyTreeParams,
    ForestParams,
    Params,
    class_weights,
    monotonic_directions,
)
from engine.train import records
from engine.train.criteria import Criterion, criterion_for
from engine.train.ranking import Ranked
from engine.train.thresholds import date_unit

NO_LIMIT = 2**31 - 1
# Keeping a feature in order costs a pass at every split, drawn or not. It pays where nodes draw at
# least this share of the features, and the feature has too many values to count.
_PRESORT_SHARE = 0.5
_PRESORT_VALUES = 1000
# Whole weights up to this stand for repeated rows. Others say nothing of how much was observed.
_MOST_REPEATS = 5


@dataclass(frozen=True)
class Setting:
    ranked: Ranked
    params: AnyTreeParams
    criterion: Criterion
    rows: Ints  # those that carry weight, in the order that samples keep
    weights: Floats | None  # of `rows`, class weights included
    n_draws: int | None  # of each bootstrap
    rules: Records
    features: Records
    presorted: Ints
    values: Floats  # for random cuts, and otherwise empty
    directions: Ints | None  # by feature, where any is monotonic
    date_units: dict[int, int]  # by feature: what its thresholds are rounded down to
    n_drawn: int
    multiway: bool
    needs_arranging: bool
    has_many_levels: bool

    @classmethod
    def of(cls, ranked: Ranked, rows: Ints | None, params: AnyTreeParams) -> Self:
        examples = ranked.examples
        criterion = criterion_for(
            params.criterion, None if examples.classes is None else len(examples.classes)
        )
        rows, weights = weighted_rows(examples, rows, params)
        if criterion.tally == records.POISSON:
            _check_counts(examples.target[rows])
        if criterion.tally >= records.MEDIANS:
            target = examples.target[rows]
            few_classes = len(examples.classes or ()) in range(1, 2**16)
            order = (target.astype(np.uint16) if few_classes else target).argsort(kind="stable")
            rows, weights = rows[order], None if weights is None else weights[order]

        n_draws = _bootstrap_size(params, len(rows))
        directions = monotonic_directions(params, examples.features)
        n_features = len(examples.features)
        n_drawn = _features_drawn(params.max_features, n_features)
        if n_draws is None:
            total, whole = (len(rows), True) if weights is None else (weights.sum(), not (weights % 1).any())
            repeats = weights is None or (
                whole and weights.max() <= _MOST_REPEATS and not params.class_weight
            )
        else:
            total, whole, repeats = n_draws, params.class_weight != "balanced_subsample", False
        rule = (
            criterion.tally,
            n_drawn,
            params.max_depth or NO_LIMIT,
            row_count(params.min_samples_split, len(rows)),
            row_count(params.min_samples_leaf, len(rows)),
            params.min_weight_fraction_leaf * total * (1 - records.TIE),
            repeats,
            criterion.name == "entropy",
            params.splitter == "random",
            params.splitter == "multiway",
            any(directions),
            whole,
        )

        features = np.zeros(n_features, records.FEATURE)
        features["missing_rank"], features["categorical"] = ranked.missing_rank, ranked.categorical
        many_values = ranked.missing_rank > _PRESORT_VALUES
        presorted = (
            many_values & (params.splitter == "best" and n_drawn >= _PRESORT_SHARE * n_features)
        ).nonzero()[0]
        features["presorted"] = -1
        features["presorted"][presorted] = np.arange(len(presorted))
        for feature in (ranked.categorical & (ranked.missing_rank > MANY_LEVELS)).nonzero()[0]:
            in_use = np.bincount(ranked.ranks[feature].take(rows))[: ranked.missing_rank[feature]]
            features["many_levels"][feature] = np.count_nonzero(in_use) > MANY_LEVELS
        return cls(
            ranked,
            params,
            criterion,
            rows,
            weights,
            n_draws,
            np.array([rule], records.RULES),
            features,
            presorted,
            ranked.by_row if params.splitter == "random" else np.empty((0, 0)),
            np.array(directions) if any(directions) else None,
            {
                position: date_unit(examples.values[rows, position])
                for position, feature in enumerate(examples.features)
                if feature.type == "datetime"
            },
            n_drawn,
            params.splitter == "multiway",
            bool((ranked.categorical | ranked.has_missing).any()),
            bool(features["many_levels"].any()),
        )

    def for_stumps(self) -> Self:
        """For one split on one feature, at a node of any size. The limits on leaves still hold."""
        rules, features = self.rules.copy(), self.features.copy()
        rules["n_drawn"], rules["max_depth"], rules["min_samples_split"] = 1, 1, 2
        features["presorted"] = -1
        params = replace(self.params, max_leaf_nodes=None, min_impurity_decrease=0.0)
        return replace(
            self, params=params, rules=rules, features=features, presorted=self.presorted[:0], n_drawn=1
        )


def weighted_rows(examples: Examples, rows: Ints | None, params: Params) -> tuple[Ints, Floats | None]:
    """Those of `rows` (None for all) that carry weight, and their weights times their classes'."""
    rows = np.arange(len(examples)) if rows is None else rows
    weights = None if examples.weights is None else examples.weights[rows]
    balanced_later = params.class_weight == "balanced_subsample" and getattr(params, "bootstrap", False)
    if params.class_weight is None or balanced_later:
        return rows, weights
    codes = examples.target[rows].astype(np.intp)
    if isinstance(params.class_weight, dict):
        by_row = np.array(class_weights(params.class_weight, examples.classes or ()))[codes]
    else:
        by_row = balancing(codes, weights)
    weights = by_row if weights is None else weights * by_row
    if not weights.any():
        raise InputError("invalid_parameter", "class_weight leaves no training row with any weight.")
    return rows[weights > 0], weights[weights > 0]


def balancing(codes: Ints, weights: Floats | None) -> Floats:
    """For each row, the factor that gives every class the same weight and keeps the total."""
    totals = np.bincount(codes, weights)
    return np.asarray(totals.sum() / np.count_nonzero(totals) / totals[codes])


def row_count(given: float, n_rows: int) -> int:
    """A count as it is, and a fraction of `n_rows` rounded up."""
    return given if isinstance(given, int) else math.ceil(given * n_rows)


def _features_drawn(given: float | str | None, n_features: int) -> int:
    if isinstance(given, str):
        return max(1, math.isqrt(n_features) if given == "sqrt" else int(math.log2(n_features)))
    if isinstance(given, float):
        return max(1, int(given * n_features))
    return given or n_features


def _bootstrap_size(params: AnyTreeParams, n_rows: int) -> int | None:
    if not (isinstance(params, ForestParams) and params.bootstrap):
        return None
    if isinstance(params.max_samples, float):
        return max(1, int(params.max_samples * n_rows))
    return params.max_samples or n_rows


def _check_counts(target: Floats) -> None:
    if target.min() < 0 or not target.any():
        message = "criterion 'poisson' needs targets of 0 or more, not all 0. Use squared_error."
        raise InputError("invalid_target", message)
