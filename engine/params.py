"""Each algorithm's parameters, under scikit-learn's names, and what each one accepts."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from engine.checked import Checked, checked, flag, fraction, number, one_of, proper_fraction, seed, whole

MAX_TREES = 10_000
MANY_LEVELS = 32  # above this many, a split on categories is guarded against winning by chance
CLASSIFICATION_CRITERIA = ("gini", "entropy", "log_loss")
REGRESSION_CRITERIA = ("squared_error", "poisson", "absolute_error")
REGRESSION_LOSSES = ("squared_error", "absolute_error", "quantile", "poisson")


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
