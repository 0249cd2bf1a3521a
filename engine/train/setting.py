"""Parameters and training rows, turned into what the kernels read."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from engine.arrays import Floats, Ints, Records, stable_order
from engine.data.examples import Examples
from engine.errors import InputError
from engine.param_rules import check_counts, class_weights, monotonic_directions
from engine.params import MANY_LEVELS, AnyTreeParams, ForestParams, Params
from engine.train import records
from engine.train.criteria import Criterion, criterion_for
from engine.train.random_cuts import FEW_VALUES, NO_VALUES, Values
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
    given_rows: Ints | None  # what it was made from
    rows: Ints  # those that carry weight, in the order that samples keep
    weights: Floats | None  # of `rows`, class weights included
    n_draws: int | None  # of each bootstrap
    rules: Records
    features: Records
    presorted: Ints
    values: Values  # for random cuts, and otherwise empty
    directions: Ints | None  # by feature, where any is monotonic
    date_units: dict[int, int]  # by feature: what its thresholds are rounded down to
    n_drawn: int
    multiway: bool
    needs_arranging: bool
    has_many_levels: bool

    @classmethod
    def of(cls, ranked: Ranked, rows: Ints | None, params: AnyTreeParams) -> Self:
        examples = ranked.examples
        criterion = criterion_for(params.criterion, len(examples.classes or ()))
        given_rows = rows
        rows, weights = weighted_rows(examples, rows, params)
        if criterion.tally == records.POISSON:
            check_counts(examples.target[rows])
        if examples.classes or criterion.tally == records.MEDIANS:
            order = _order_by_target(examples, rows)
            rows, weights = rows[order], None if weights is None else weights[order]

        n_draws = _bootstrap_size(params, len(rows))
        n_drawn = _features_drawn(params.max_features, len(examples.features))
        directions = monotonic_directions(params, examples.features)
        keeps_order = params.splitter == "best" and n_drawn >= _PRESORT_SHARE * len(examples.features)
        presorted = ((ranked.missing_rank > _PRESORT_VALUES) & keeps_order).nonzero()[0]
        features = _feature_records(ranked, rows, presorted)
        if params.splitter == "random":
            features["by_value"] = (ranked.missing_rank > FEW_VALUES) & ~ranked.categorical
        dates = [position for position, each in enumerate(examples.features) if each.type == "datetime"]
        return cls(
            ranked=ranked,
            params=params,
            criterion=criterion,
            given_rows=given_rows,
            rows=rows,
            weights=weights,
            n_draws=n_draws,
            rules=_rules(params, criterion, len(rows), weights, n_draws, n_drawn, any(directions)),
            features=features,
            presorted=presorted,
            values=ranked.for_random_cuts if params.splitter == "random" else NO_VALUES,
            directions=np.array(directions) if any(directions) else None,
            date_units={position: date_unit(examples.values[rows, position]) for position in dates},
            n_drawn=n_drawn,
            multiway=params.splitter == "multiway",
            needs_arranging=bool((ranked.categorical | ranked.has_missing).any()),
            has_many_levels=bool(features["many_levels"].any()),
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


def _order_by_target(examples: Examples, rows: Ints) -> Ints:
    target = examples.target[rows]
    return stable_order(target.astype(np.intp)) if examples.classes else target.argsort(kind="stable")


def _rules(
    params: AnyTreeParams,
    criterion: Criterion,
    n_rows: int,
    weights: Floats | None,
    n_draws: int | None,
    n_drawn: int,
    monotonic: bool,
) -> Records:
    if n_draws is not None:  # a row drawn again adds weight, but no evidence
        total, whole, repeat = float(n_draws), params.class_weight != "balanced_subsample", False
    elif weights is None:
        total, whole, repeat = n_rows, True, True
    else:
        total, whole = weights.sum(), not (weights % 1).any()
        repeat = whole and weights.max() <= _MOST_REPEATS and not params.class_weight
    rules = {
        "tally": criterion.tally,
        "n_drawn": n_drawn,
        "max_depth": params.max_depth or NO_LIMIT,
        "min_samples_split": row_count(params.min_samples_split, n_rows),
        "min_samples_leaf": row_count(params.min_samples_leaf, n_rows),
        "min_weight_leaf": params.min_weight_fraction_leaf * total * (1 - records.TIE),
        "weights_repeat": repeat,
        "by_entropy": criterion.name == "entropy",
        "random_cuts": params.splitter == "random",
        "every_subset": params.splitter != "random",
        "multiway": params.splitter == "multiway",
        "monotonic": monotonic,
        "whole_weights": whole,
    }
    return np.array([tuple(rules[name] for name in records.RULES.names or ())], records.RULES)


def _feature_records(ranked: Ranked, rows: Ints, presorted: Ints) -> Records:
    features = np.zeros(len(ranked.ranks), records.FEATURE)
    features["missing_rank"], features["categorical"] = ranked.missing_rank, ranked.categorical
    features["presorted"] = -1
    features["presorted"][presorted] = np.arange(len(presorted))
    for feature in (ranked.categorical & (ranked.missing_rank > MANY_LEVELS)).nonzero()[0]:
        in_use = np.bincount(ranked.ranks[feature].take(rows))[: ranked.missing_rank[feature]]
        features["many_levels"][feature] = np.count_nonzero(in_use) > MANY_LEVELS
    return features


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
