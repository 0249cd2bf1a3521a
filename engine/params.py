"""Each algorithm's parameters, under scikit-learn's names, and what each one accepts."""

import difflib
import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal

import numpy as np

from engine.arrays import Mask, plain
from engine.data.columns import Feature, Label
from engine.errors import InputError

MAX_TREES = 10_000
MANY_LEVELS = 32  # above this many, a split on categories is guarded against winning by chance
CLASSIFICATION_CRITERIA = ("gini", "entropy", "log_loss")
REGRESSION_CRITERIA = ("squared_error", "poisson", "absolute_error")
REGRESSION_LOSSES = ("squared_error", "absolute_error", "quantile", "poisson")

Check = Callable[[Any], bool]


def whole(least: int, most: int = 2**31 - 1) -> Check:
    return lambda value: type(value) is int and least <= value <= most


def number(least: float, most: float = math.inf) -> Check:
    return lambda value: type(value) in (int, float) and least <= value <= min(most, 1e300)


def fraction(value: Any) -> bool:
    return type(value) is float and 0 < value <= 1


def proper_fraction(value: Any) -> bool:
    return fraction(value) and value < 1


def one_of(*options: object) -> Check:
    return lambda value: any(type(value) is type(option) and value == option for option in options)


def checked(default: object, doc: str, expected: str, *checks: Check) -> Any:
    """A dataclass field that `Checked` accepts when any one of `checks` does."""
    return field(
        default=default, metadata={"doc": f"{doc} Takes {expected}.", "expected": expected, "checks": checks}
    )


def seed(doc: str) -> Any:
    return checked(0, doc, "a whole number from 0 to 4294967295", whole(0, 2**32 - 1))


def flag(default: bool, doc: str) -> Any:
    return checked(default, doc, "true or false", one_of(True, False))


@dataclass(frozen=True)
class Checked:
    """Settings that refuse a bad value as they are made."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            spec = self.__dataclass_fields__[name]
            if value is not spec.default and not any(check(value) for check in spec.metadata["checks"]):
                raise _refusal(f"{name} must be {spec.metadata['expected']}, not {value!r}.")


def _weight_by_class(value: Any) -> bool:
    usable = number(1e-20, 1e20)
    return isinstance(value, dict) and all(weight == 0 or usable(weight) for weight in value.values())


def _directions(value: Any) -> bool:
    directions = list(value.values()) if isinstance(value, dict) else value
    return isinstance(directions, list) and all(map(one_of(-1, 0, 1), directions))


def _max_features(default: object) -> Any:
    doc = "How many features each node draws; random forests default to sqrt for classes, all for regression."
    expected = "a count, a fraction in (0, 1], 'sqrt', 'log2' or null"
    return checked(default, doc, expected, whole(1), fraction, one_of("sqrt", "log2", None))


def _monotonic_cst() -> Any:
    doc = (
        "Keeps the value, or the second class's probability, from falling (1) or rising (-1) with a feature."
    )
    return checked(None, doc, "1, 0 or -1 by feature name or in feature order, or null", _directions)


def _max_depth() -> Any:
    return checked(None, "The most tests on any path.", "a whole number from 1, or null", whole(1))


def _max_leaf_nodes(default: int | None) -> Any:
    doc = "Grows best first, up to this many leaves."
    return checked(default, doc, "a whole number from 2, or null", whole(2), one_of(None))


def _feature_groups(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(group, list) and all(type(each) in (str, int) for each in group) for group in value
    )


@dataclass(frozen=True)
class Params(Checked):
    class_weight: dict[str, float] | Literal["balanced", "balanced_subsample"] | None = checked(  # noqa: RUF009
        None,
        "Multiplies each row's weight by that of its class.",
        "a weight for each label (0, or 1e-20 to 1e20), 'balanced', 'balanced_subsample' (forests) or null",
        one_of("balanced", "balanced_subsample"),
        _weight_by_class,
    )
    random_state: int = seed("Seeds every random draw; null picks a seed, which the model reports.")


@dataclass(frozen=True)
class GrowthParams(Params):
    max_depth: int | None = _max_depth()
    min_samples_split: int | float = checked(
        2,
        "The fewest rows that a node needs to split.",
        "a whole number from 2, or a fraction in (0, 1]",
        whole(2),
        fraction,
    )
    min_samples_leaf: int | float = checked(
        1,
        "The fewest rows in a leaf.",
        "a whole number from 1, or a fraction in (0, 1)",
        whole(1),
        proper_fraction,
    )
    min_weight_fraction_leaf: float = checked(
        0.0, "The least share of all weight in a leaf.", "a number from 0 to 0.5", number(0, 0.5)
    )
    max_leaf_nodes: int | None = _max_leaf_nodes(None)
    min_impurity_decrease: float = checked(0.0, "The least gain worth a split.", "a number from 0", number(0))
    ccp_alpha: float | Literal["cv"] = checked(
        0.0,
        "The price of a leaf in cost-complexity pruning.",
        "a number from 0, or 'cv' to choose by cross-validation",
        number(0),
        one_of("cv"),
    )


@dataclass(frozen=True)
class Id3Params(GrowthParams):
    criterion: Literal["entropy", "gain_ratio"] = checked(
        "entropy",
        "Ranks features by information gain, or by its ratio to the entropy of the branch sizes.",
        "'entropy' or 'gain_ratio'",
        one_of("entropy", "gain_ratio"),
    )
    splitter: ClassVar[str] = "multiway"
    max_features: ClassVar[None] = None
    monotonic_cst: ClassVar[None] = None


@dataclass(frozen=True)
class CartParams(GrowthParams):
    criterion: Literal["gini", "entropy", "log_loss", "squared_error", "poisson", "absolute_error"] = checked(
        "gini",
        "The impurity to lower; gini for classes and squared_error for regression unless given.",
        f"one of {', '.join(CLASSIFICATION_CRITERIA + REGRESSION_CRITERIA)}",
        one_of(*CLASSIFICATION_CRITERIA, *REGRESSION_CRITERIA),
    )
    max_features: int | float | Literal["sqrt", "log2"] | None = _max_features(None)
    monotonic_cst: dict[str, int] | list[int] | None = _monotonic_cst()  # noqa: RUF009


@dataclass(frozen=True)
class TreeParams(CartParams):
    splitter: Literal["best", "random"] = checked(
        "best",
        "Tries every cut, or one random cut a feature.",
        "'best' or 'random'",
        one_of("best", "random"),
    )


@dataclass(frozen=True)
class ForestParams(CartParams):
    n_estimators: int = checked(
        100, "The number of trees.", f"a whole number from 1 to {MAX_TREES}", whole(1, MAX_TREES)
    )
    max_features: int | float | Literal["sqrt", "log2"] | None = _max_features("sqrt")
    bootstrap: bool = flag(True, "Grows each tree on rows drawn with replacement.")
    max_samples: int | float | None = checked(
        None,
        "How many rows each bootstrap draws.",
        "a count, a fraction in (0, 1], or null for as many as there are",
        whole(1),
        fraction,
    )
    oob_score: bool = flag(True, "With bootstrap, scores each row on the trees that did not draw it.")
    n_jobs: int | None = checked(
        None,
        "The most threads to train on; it changes no tree.",
        "a count, or -1 or null for every core",
        whole(1),
        whole(-64, -1),
    )
    splitter: ClassVar[str] = "best"


@dataclass(frozen=True)
class ExtraTreesParams(ForestParams):
    bootstrap: bool = flag(False, "Grows each tree on rows drawn with replacement.")
    splitter: ClassVar[str] = "random"


@dataclass(frozen=True)
class BoostingParams(Params):
    loss: Literal["log_loss", "squared_error", "absolute_error", "quantile", "poisson"] = checked(
        "log_loss",
        "What to lower; log_loss for classes and squared_error for regression unless given.",
        f"one of log_loss, {', '.join(REGRESSION_LOSSES)}",
        one_of("log_loss", *REGRESSION_LOSSES),
    )
    quantile: float | None = checked(
        None, "What the quantile loss estimates.", "a fraction in (0, 1), or null", proper_fraction
    )
    learning_rate: float = checked(
        0.1, "Shrinks each tree's values.", "a fraction in (0, 1]", fraction, one_of(1)
    )
    max_iter: int = checked(
        100,
        "The most rounds. Each adds a tree, or one a class where there are more than two.",
        f"a whole number from 1 to {MAX_TREES}",
        whole(1, MAX_TREES),
    )
    max_leaf_nodes: int | None = _max_leaf_nodes(31)
    max_depth: int | None = _max_depth()
    min_samples_leaf: int = checked(20, "The fewest rows in a leaf.", "a whole number from 1", whole(1))
    l2_regularization: float = checked(
        0.0, "Draws light leaves' values toward 0.", "a number from 0", number(0)
    )
    max_features: float = checked(
        1.0, "The share of the features that each node draws.", "a fraction in (0, 1]", fraction, one_of(1)
    )
    max_bins: int = checked(
        255, "The most bins for a feature's values or levels.", "a whole number from 2 to 255", whole(2, 255)
    )
    monotonic_cst: dict[str, int] | list[int] | None = _monotonic_cst()  # noqa: RUF009
    interaction_cst: Literal["pairwise", "no_interactions"] | list[list[str | int]] | None = checked(  # noqa: RUF009
        None,
        "Which features may share a path. Those in no group make one more.",
        "groups of features by name or position, 'pairwise', 'no_interactions' or null",
        one_of("pairwise", "no_interactions"),
        _feature_groups,
    )
    early_stopping: bool | Literal["auto"] = checked(
        "auto",
        "Stops when the loss no longer falls; 'auto' does so above 10,000 rows.",
        "true, false or 'auto'",
        one_of(True, False, "auto"),
    )
    scoring: Literal["loss"] = checked("loss", "What early stopping watches.", "'loss'", one_of("loss"))
    validation_fraction: int | float | None = checked(
        0.1,
        "The training rows that early stopping sets aside to judge by.",
        "a fraction in (0, 1), a count, or null to judge by the training loss",
        proper_fraction,
        whole(1),
        one_of(None),
    )
    n_iter_no_change: int = checked(
        10, "How many rounds without progress stop it.", "a whole number from 1", whole(1)
    )
    tol: float = checked(
        1e-7,
        "The least fall in loss that is progress, as a share of the fall so far.",
        "a number from 0",
        number(0),
    )


@dataclass(frozen=True)
class LogisticParams(Params):
    C: float = checked(
        1.0, "The inverse strength of the L2 penalty.", "a number from 1e-12 to 1e12", number(1e-12, 1e12)
    )
    penalty: Literal["l2"] = checked("l2", "The kind of penalty.", "'l2'", one_of("l2"))
    max_iter: int = checked(100, "The most Newton steps.", "a whole number from 1", whole(1))


AnyTreeParams = TreeParams | Id3Params | ForestParams

PARAMS: dict[str, type[Params]] = {
    "tree": TreeParams,
    "id3": Id3Params,
    "random_forest": ForestParams,
    "extra_trees": ExtraTreesParams,
    "gradient_boosting": BoostingParams,
    "logistic": LogisticParams,
}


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
            known = [spec.name for spec in fields(kind)]
            close = difflib.get_close_matches(name, known, n=1)
            remedy = f"Did you mean {close[0]}?" if close else f"It takes {', '.join(sorted(known))}."
            raise InputError("unknown_parameter", f"{algorithm} has no parameter {name!r}. {remedy}")

    values = {name: plain(value) for name, value in given.items()}
    if values.get("random_state", 0) is None:
        values["random_state"] = secrets.randbits(32)
    if classes is None and kind is BoostingParams:
        values.setdefault("loss", "squared_error")
    elif classes is None:
        if not issubclass(kind, CartParams):
            raise _refusal(f"{algorithm} predicts classes only. For regression, use tree or random_forest.")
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
            raise _refusal("max_samples needs bootstrap. Turn bootstrap on, or leave max_samples out.")
        if params.ccp_alpha == "cv":
            raise _refusal("ccp_alpha 'cv' is for single trees. For a forest, search over ccp_alpha.")
    return params


def class_weights(by_label: Mapping[Any, float], classes: Sequence[Label]) -> list[float]:
    """A weight for each class, 1 where none is given. JSON keys are text, so '1.0' finds the class 1."""
    weights = [1.0] * len(classes)
    positions: dict[object, int] = {label: position for position, label in enumerate(classes)}
    for key, weight in by_label.items():
        position = next((positions[form] for form in _label_forms(key) if form in positions), None)
        if position is None:
            raise _refusal(
                f"class_weight names {key!r}, which is not one of the classes {list(classes)[:20]}."
            )
        weights[position] = float(weight)
    return weights


def monotonic_directions(
    params: CartParams | Id3Params | BoostingParams, features: Sequence[Feature]
) -> list[int]:
    """1, 0 or -1 for each feature."""
    given = params.monotonic_cst
    if given is None:
        return [0] * len(features)
    if isinstance(given, list):
        if len(given) != len(features):
            raise _refusal(f"monotonic_cst lists {len(given)} directions for {len(features)} features.")
        return given
    if unknown := sorted(given.keys() - {feature.name for feature in features}, key=str):
        raise _refusal(f"monotonic_cst names {unknown[0]!r}, which is not a feature.")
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
            raise _refusal(f"interaction_cst names {unknown[0]!r}, which is not a feature.")
        group[[positions[each] for each in members]] = True
    groups[-1] = ~groups.any(axis=0)
    return groups


def _label_forms(key: Any) -> list[object]:
    if not isinstance(key, str):
        return [key]
    try:
        return [key, float(key)]
    except ValueError:
        return [key, {"true": True, "false": False}.get(key.lower())]


def _check_class_weight(params: Params, classes: Sequence[Label] | None) -> None:
    if params.class_weight is None:
        return
    if classes is None:
        raise _refusal("class_weight is for classification. For regression, weight the rows.")
    if params.class_weight == "balanced_subsample" and not isinstance(params, ForestParams):
        raise _refusal("class_weight 'balanced_subsample' is for forests. Use 'balanced'.")
    if isinstance(params.class_weight, dict) and not any(class_weights(params.class_weight, classes)):
        raise _refusal("class_weight is zero for every class.")


def _check_cart(params: CartParams, features: Sequence[Feature], classes: Sequence[Label] | None) -> None:
    task, criteria = (
        ("regression", REGRESSION_CRITERIA)
        if classes is None
        else ("classification", CLASSIFICATION_CRITERIA)
    )
    if params.criterion not in criteria:
        raise _refusal(f"criterion {params.criterion!r} does not suit {task}. Use {', '.join(criteria)}.")
    if type(params.max_features) is int and params.max_features > len(features):
        raise _refusal(f"max_features is {params.max_features}, but there are {len(features)} features.")


def _check_boosting(
    params: BoostingParams, features: Sequence[Feature], classes: Sequence[Label] | None
) -> None:
    task, losses = ("regression", REGRESSION_LOSSES) if classes is None else ("classification", ("log_loss",))
    if params.loss not in losses:
        raise _refusal(f"loss {params.loss!r} does not suit {task}. Use {', '.join(losses)}.")
    if params.loss == "quantile" and params.quantile is None:
        raise _refusal("loss 'quantile' needs quantile, such as 0.9.")
    if params.loss != "quantile" and params.quantile is not None:
        raise _refusal("quantile needs loss 'quantile'. Set that, or leave quantile out.")
    interaction_groups(params, features)


def _check_monotonic(
    params: CartParams | BoostingParams, features: Sequence[Feature], classes: Sequence[Label] | None
) -> None:
    if params.monotonic_cst is None:
        return
    for feature, direction in zip(features, monotonic_directions(params, features), strict=True):
        if direction and feature.type == "category":
            raise _refusal(f"monotonic_cst names {feature.name!r}, whose levels have no order.")
        if direction and classes is not None and len(classes) > 2:
            raise _refusal(f"monotonic_cst needs regression or two classes, not {len(classes)} classes.")


def _refusal(message: str) -> InputError:
    return InputError("invalid_parameter", message)
