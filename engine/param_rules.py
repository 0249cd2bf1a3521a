"""Parameters, checked against one another and against the table that they are for."""

import difflib
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from engine.arrays import Floats, Mask, plain
from engine.checked import refusal
from engine.data.columns import Feature, Label
from engine.errors import InputError
from engine.labels import by_class
from engine.params import (
    CLASSIFICATION_CRITERIA,
    PARAMS,
    REGRESSION_CRITERIA,
    REGRESSION_LOSSES,
    BoostingParams,
    CartParams,
    ForestParams,
    Id3Params,
    Params,
)

# Every parameter that a rule below checks against another.
_LINKED = ("bootstrap", "max_samples", "loss", "quantile")


def make_params(
    algorithm: str, given: Mapping[str, Any], features: Sequence[Feature], classes: Sequence[Label] | None
) -> Params:
    """Check the parameters that a user gave, alone and against the data, and fill in the rest.

    Some defaults depend on the task, so `given` holds only what the user set.
    """
    if algorithm not in PARAMS:
        raise InputError("unknown_algorithm", f"algorithm must be one of {', '.join(PARAMS)}.")
    kind = PARAMS[algorithm]
    for name in given:
        if name not in kind.__match_args__:
            raise _unknown_parameter(algorithm, name)

    values = {name: plain(value) for name, value in given.items()}
    if values.get("criterion") == "friedman_mse":
        raise refusal("For criterion 'friedman_mse' write 'squared_error', which chooses the same splits.")
    if values.get("random_state", 0) is None:
        values["random_state"] = secrets.randbits(32)
    if classes is None and kind is BoostingParams:
        values.setdefault("loss", "squared_error")
    elif classes is None:
        if not issubclass(kind, CartParams):
            raise refusal(f"{algorithm} predicts classes only. For regression, use tree or random_forest.")
        values.setdefault("criterion", "squared_error")
        if issubclass(kind, ForestParams):
            values.setdefault("max_features", 1.0)
    params = kind(**values)

    _check_class_weight(params, classes)
    if isinstance(params, CartParams):
        _check_cart(params, features, classes)
    if isinstance(params, BoostingParams):
        _check_boosting(params, features, classes)
    if isinstance(params, CartParams | BoostingParams):
        _check_monotonic(params, features, classes)
    if isinstance(params, ForestParams):
        if params.max_samples is not None and not params.bootstrap:
            raise refusal("max_samples needs bootstrap. Turn bootstrap on, or leave max_samples out.")
        if params.ccp_alpha == "cv":
            raise refusal("ccp_alpha 'cv' is for single trees. For a forest, search over ccp_alpha.")
    return params


def make_candidate(
    algorithm: str, given: Mapping[str, Any], features: Sequence[Feature], classes: Sequence[Label] | None
) -> Params:
    """As `make_params`, for a search."""
    params = make_params(algorithm, given, features, classes)
    if getattr(params, "ccp_alpha", 0) == "cv":
        raise refusal("A search cannot take ccp_alpha 'cv'. Search over its values.")
    return params


def telling_candidates(candidates: Sequence[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
    """Enough of a search's candidates to show any fault: checking a large grid takes as long as searching it.

    They hold each value, and each combination of the parameters that are checked against one another.
    """
    seen: set[object] = set()
    for candidate in candidates:
        # A grid repeats the very same objects, and not all of them can be hashed.
        traits: set[object] = {(name, id(value)) for name, value in candidate.items()}
        traits.add(tuple(id(candidate.get(name)) for name in _LINKED))
        if not traits <= seen:
            seen |= traits
            yield candidate


def check_target(tried: Sequence[Params], target: Floats) -> None:
    """`target` is that of the training rows."""
    if any(getattr(params, name, None) == "poisson" for params in tried for name in ("criterion", "loss")):
        check_counts(target)


def check_counts(target: Floats) -> None:
    if target.min() < 0 or not target.any():
        message = "'poisson' needs targets of 0 or more, not all 0. Use squared_error."
        raise InputError("invalid_target", message)


def class_weights(by_label: Mapping[Any, float], classes: Sequence[Label]) -> list[float]:
    """A weight for each class, 1 where none is given."""
    if all(label in by_label for label in classes):  # other keys are then classes that a fold happens to lack
        return [float(by_label[label]) for label in classes]
    given = by_class("class_weight", by_label, classes)
    return [float(given.get(position, 1)) for position in range(len(classes))]


def monotonic_directions(
    params: CartParams | Id3Params | BoostingParams, features: Sequence[Feature]
) -> list[int]:
    """1, 0 or -1 for each feature."""
    given = params.monotonic_cst
    if given is None:
        return [0] * len(features)
    if isinstance(given, list):
        if len(given) != len(features):
            raise refusal(f"monotonic_cst lists {len(given)} directions for {len(features)} features.")
        return given
    if unknown := sorted(given.keys() - {feature.name for feature in features}, key=str):
        raise refusal(f"monotonic_cst names {unknown[0]!r}, which is not a feature.")
    return [given.get(feature.name, 0) for feature in features]


def interaction_groups(params: BoostingParams, features: Sequence[Feature]) -> Mask | None:
    """(groups, features), where `interaction_cst` lists groups."""
    if not isinstance(params.interaction_cst, list):
        return None
    positions: dict[str | int, int] = {feature.name: position for position, feature in enumerate(features)}
    positions |= {position: position for position in range(len(features))}
    groups = np.zeros((len(params.interaction_cst) + 1, len(features)), bool)
    for group, members in zip(groups, params.interaction_cst, strict=False):
        if unknown := [each for each in members if each not in positions]:
            raise refusal(f"interaction_cst names {unknown[0]!r}, which is not a feature.")
        group[[positions[each] for each in members]] = True
    groups[-1] = ~groups.any(axis=0)
    return groups


def _unknown_parameter(algorithm: str, name: str) -> InputError:
    known = [spec.name for spec in fields(PARAMS[algorithm])]
    is_rounds = PARAMS[algorithm] is BoostingParams and name == "n_estimators"
    close = ["max_iter"] if is_rounds else difflib.get_close_matches(name, known, n=1)
    remedy = f"Did you mean {close[0]}?" if close else f"It takes {', '.join(sorted(known))}."
    return InputError("unknown_parameter", f"{algorithm} has no parameter {name!r}. {remedy}")


def _check_class_weight(params: Params, classes: Sequence[Label] | None) -> None:
    if params.class_weight is None:
        return
    if classes is None:
        raise refusal("class_weight is for classification. For regression, weight the rows.")
    if params.class_weight == "balanced_subsample" and not isinstance(params, ForestParams):
        raise refusal("class_weight 'balanced_subsample' is for forests. Use 'balanced'.")
    if isinstance(params.class_weight, dict) and not any(class_weights(params.class_weight, classes)):
        raise refusal("class_weight is zero for every class.")


def _check_cart(params: CartParams, features: Sequence[Feature], classes: Sequence[Label] | None) -> None:
    task, criteria = (
        ("regression", REGRESSION_CRITERIA)
        if classes is None
        else ("classification", CLASSIFICATION_CRITERIA)
    )
    if params.criterion not in criteria:
        raise refusal(f"criterion {params.criterion!r} does not suit {task}. Use {', '.join(criteria)}.")
    if type(params.max_features) is int and params.max_features > len(features):
        raise refusal(f"max_features is {params.max_features}, but there are {len(features)} features.")


def _check_boosting(
    params: BoostingParams, features: Sequence[Feature], classes: Sequence[Label] | None
) -> None:
    task, losses = ("regression", REGRESSION_LOSSES) if classes is None else ("classification", ("log_loss",))
    if params.loss not in losses:
        raise refusal(f"loss {params.loss!r} does not suit {task}. Use {', '.join(losses)}.")
    if params.loss == "quantile" and params.quantile is None:
        raise refusal("loss 'quantile' needs quantile, such as 0.9.")
    if params.loss != "quantile" and params.quantile is not None:
        raise refusal("quantile needs loss 'quantile'. Set that, or leave quantile out.")
    interaction_groups(params, features)


def _check_monotonic(
    params: CartParams | BoostingParams, features: Sequence[Feature], classes: Sequence[Label] | None
) -> None:
    if params.monotonic_cst is None:
        return
    for feature, direction in zip(features, monotonic_directions(params, features), strict=True):
        if direction and feature.type == "category":
            raise refusal(f"monotonic_cst names {feature.name!r}, whose levels have no order.")
        if direction and classes is not None and len(classes) > 2:
            raise refusal(f"monotonic_cst needs regression or two classes, not {len(classes)} classes.")
