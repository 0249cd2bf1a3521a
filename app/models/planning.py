"""From a request to a recipe, refusing whatever can be known to be wrong before any job is queued."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from app.datasets.service import find_dataset, load_table
from app.errors import NotFoundError
from app.models.columns import choose_features
from app.models.labelled import Labelled, labelled_rows
from app.models.limits import check_size
from app.models.schemas import (
    CrossValidationOptions,
    FeatureSummary,
    HoldoutOptions,
    ModelRequest,
    Recipe,
    ThresholdOptions,
)
from app.settings import Settings
from app.storage.database import Database
from app.tables import find_column
from app.tables.names import respelled
from engine.arrays import Floats
from engine.data.columns import Feature, Label, Task
from engine.data.examples import Examples
from engine.errors import InputError, Notice, quoted
from engine.labels import by_class
from engine.param_rules import check_target, make_candidate, make_params, telling_candidates
from engine.selection.metrics import check_scoring
from engine.selection.plans import Folds, Holdout
from engine.selection.splitting import fold_rows, set_aside
from engine.selection.thresholds import ThresholdGoal, check_threshold


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    notices: list[Notice]


def plan_training(
    database: Database,
    settings: Settings,
    request: ModelRequest,
    candidates: Sequence[Mapping[str, Any]] = (),
) -> Plan:
    """A search's recipe has its first candidate's parameters, until the winner is known."""
    try:
        dataset = find_dataset(database, request.dataset_id)
    except NotFoundError as error:  # the route exists; it is the body that is wrong
        raise InputError(error.code, f"dataset_id: {error}") from error
    types = {column["name"]: column["type"] for column in dataset.columns}
    target = find_column(request.target, list(types))
    weight = None if request.weight is None else find_column(request.weight, list(types))
    if weight == target:
        raise InputError("invalid_weight", f"{quoted(target)} cannot be both the target and the weight.")

    roles = {target: "target"} | ({} if weight is None else {weight: "weight"})
    rows = labelled_rows(load_table(database, dataset, list(roles)), target, request.task, weight)
    classes = _classes(rows, settings.max_classes) if rows.task == "classification" else None
    names, notices = choose_features(dataset, request, roles)
    features = [Feature(name, types[name]) for name in names]
    given = _with_names_as_stored(request.params, names, classes)
    tried = [
        make_candidate(request.algorithm, given | dict(candidate), features, classes)
        for candidate in telling_candidates(candidates)
    ] or [make_params(request.algorithm, given, features, classes)]
    if request.holdout and request.holdout.stratify and classes is None:
        message = "Regression has no classes to stratify by, so the test rows were drawn at random."
        notices.append(Notice("not_stratified", message))
    recipe = Recipe(
        dataset_id=dataset.id,
        algorithm=request.algorithm,
        task=rows.task,
        target=target,
        classes=classes,
        class_names=_by_label("class_names", request.class_names, classes or []),
        features=[FeatureSummary(name=feature.name, type=feature.type) for feature in features],
        weight=weight,
        params=asdict(tried[0]),
        holdout=request.holdout and _settled(request.holdout, rows.task),
        cv=request.cv and _with_scoring(request.cv, rows.task),
        threshold=None if isinstance(request.threshold, ThresholdOptions) else request.threshold,
        threshold_goal=request.threshold if isinstance(request.threshold, ThresholdOptions) else None,
    )
    if (threshold := threshold_of(recipe)) is not None:
        check_threshold(threshold, None if classes is None else tuple(classes))
    for params in tried:
        check_size(settings, recipe.algorithm, vars(params), len(classes) if classes else None)
    check_target(tried, _rehearse(recipe, rows))
    return Plan(recipe, rows.notices + notices)


def holdout_of(recipe: Recipe) -> Holdout | None:
    return Holdout(**recipe.holdout.model_dump()) if recipe.holdout else None


def folds_of(recipe: Recipe) -> Folds | None:
    return Folds(**recipe.cv.model_dump(exclude={"scoring"})) if recipe.cv else None


def threshold_of(recipe: Recipe) -> float | ThresholdGoal | None:
    return ThresholdGoal(**recipe.threshold_goal.model_dump()) if recipe.threshold_goal else recipe.threshold


def _rehearse(recipe: Recipe, rows: Labelled) -> Floats:
    """Has the engine check and deal out rows with no features, and refuse now what the worker would.

    Returns the training rows' amounts. Classes are left blank, as encoding them is slow.
    """
    blank = np.zeros((len(rows.target), 1))
    amounts = rows.target.to_numpy() if recipe.task == "regression" else blank
    training = set_aside(
        Examples.from_frame(blank, amounts, "regression", rows.weights), holdout_of(recipe)
    ).train
    if recipe.cv or recipe.threshold_goal:
        fold_rows(training, folds_of(recipe) or Folds())
    return training.target


def _classes(rows: Labelled, max_classes: int) -> list[Label]:
    classes = rows.target.alias("").unique().sort()
    if len(classes) > max_classes:
        remedy = 'Set "task": "regression"' if classes.dtype.is_numeric() else "Choose another target"
        raise InputError(
            "too_many_classes",
            f"The target {quoted(rows.target.name)} has {len(classes):,} classes, and the limit is "
            f"{max_classes:,}. {remedy}, or raise NAMU_MAX_CLASSES.",
        )
    return classes.to_list()


def _by_label(field: str, given: Mapping[str, Any], classes: Sequence[Label]) -> dict[str, Any]:
    """With each key in the one spelling that is stored."""
    return {str(classes[position]): value for position, value in by_class(field, given, classes).items()}


def _with_names_as_stored(
    params: Mapping[str, Any], features: Sequence[str], classes: Sequence[Label] | None
) -> dict[str, Any]:
    stored = dict(params)
    if isinstance(directions := params.get("monotonic_cst"), dict):
        stored["monotonic_cst"] = respelled(directions, features)
    if classes and isinstance(weights := params.get("class_weight"), dict):
        stored["class_weight"] = _by_label("class_weight", weights, classes)
    return stored


def _with_scoring(cv: CrossValidationOptions, task: Task) -> CrossValidationOptions:
    return cv.model_copy(update={"scoring": check_scoring(cv.scoring, task)})


def _settled(holdout: HoldoutOptions, task: Task) -> HoldoutOptions:
    stratify = task == "classification" and holdout.stratify is not False
    return holdout.model_copy(update={"stratify": stratify})
