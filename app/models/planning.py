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
from app.tables.wording import listed, quoted
from engine.data.columns import Feature, Label, Task
from engine.data.examples import Examples
from engine.errors import InputError, Notice
from engine.param_rules import make_params
from engine.selection.metrics import check_scoring
from engine.selection.plans import Folds, Holdout
from engine.selection.splitting import fold_rows, set_aside
from engine.selection.thresholds import ThresholdGoal, check_threshold


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    features: list[Feature]
    notices: list[Notice]


def plan_training(database: Database, settings: Settings, request: ModelRequest) -> Plan:
    try:
        dataset = find_dataset(database, request.dataset_id)
    except NotFoundError as error:  # the route exists; it is the body that is wrong
        raise InputError(error.code, f"dataset_id: {error}") from error
    table = load_table(database, dataset)
    target = find_column(request.target, table.frame.columns)
    weight = None if request.weight is None else find_column(request.weight, table.frame.columns)
    if weight == target:
        raise InputError("invalid_weight", f"{quoted(target)} cannot be both the target and the weight.")

    rows = labelled_rows(table, target, request.task, weight)
    classes = _classes(rows, settings.max_classes) if rows.task == "classification" else None
    roles = {target: "target"} | ({} if weight is None else {weight: "weight"})
    names, notices = choose_features(table.frame, request, roles)
    types = {column.name: column.type for column in table.format.columns}
    features = [Feature(name, types[name]) for name in names]
    params = _with_names_as_stored(request.params, names, classes or [])
    if request.holdout and request.holdout.stratify and classes is None:
        message = "Regression has no classes to stratify by, so the test rows were drawn at random."
        notices.append(Notice("not_stratified", message))
    recipe = Recipe(
        dataset_id=dataset.id,
        algorithm=request.algorithm,
        task=rows.task,
        target=target,
        classes=classes,
        class_names=_checked_class_names(request.class_names, classes or []),
        features=[FeatureSummary(name=feature.name, type=feature.type) for feature in features],
        weight=weight,
        params=asdict(make_params(request.algorithm, params, features, classes)),
        holdout=request.holdout and _settled(request.holdout, rows.task),
        cv=request.cv and _with_scoring(request.cv, rows.task),
        threshold=None if isinstance(request.threshold, ThresholdOptions) else request.threshold,
        threshold_goal=request.threshold if isinstance(request.threshold, ThresholdOptions) else None,
    )
    check_size(settings, recipe.algorithm, recipe.params, len(classes) if classes else None)
    if (threshold := threshold_of(recipe)) is not None:
        check_threshold(threshold, None if classes is None else tuple(classes))
    _check_splits(recipe, len(rows.target))
    return Plan(recipe, features, rows.notices + notices)


def holdout_of(recipe: Recipe) -> Holdout | None:
    return Holdout(**recipe.holdout.model_dump()) if recipe.holdout else None


def folds_of(recipe: Recipe) -> Folds | None:
    return Folds(**recipe.cv.model_dump(exclude={"scoring"})) if recipe.cv else None


def threshold_of(recipe: Recipe) -> float | ThresholdGoal | None:
    return ThresholdGoal(**recipe.threshold_goal.model_dump()) if recipe.threshold_goal else recipe.threshold


def _check_splits(recipe: Recipe, n_rows: int) -> None:
    """Has the engine deal out blank rows, so that it refuses now what it would refuse in the worker."""
    blank = Examples((), np.empty((n_rows, 0)), np.zeros(n_rows), classes=None, weights=None)
    training = set_aside(blank, holdout_of(recipe)).train
    if recipe.cv or recipe.threshold_goal:
        fold_rows(training, folds_of(recipe) or Folds())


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


def _checked_class_names(class_names: dict[str, str], classes: list[Label]) -> dict[str, str]:
    """JSON keys are text, so "1" and "1.0" both mean the class 1. The keys come back in one spelling."""
    spellings = {str(label): label for label in classes}
    for label in classes:
        if not isinstance(label, str):
            spellings[str(label).lower() if isinstance(label, bool) else str(float(label))] = label
    class_names = respelled(class_names, list(spellings))
    if unknown := [written for written in class_names if written not in spellings]:
        known = f"The classes are {listed(classes)}." if classes else "Regression has no classes."
        raise InputError("unknown_class", f"class_names names {listed(unknown)}. {known}")
    return {str(spellings[written]): name for written, name in class_names.items()}


def _with_names_as_stored(
    params: Mapping[str, Any], features: Sequence[str], classes: Sequence[Label]
) -> dict[str, Any]:
    """The engine takes features and labels only as the table spells them."""
    keys = {"monotonic_cst": features, "class_weight": [label for label in classes if isinstance(label, str)]}
    return {
        name: respelled(value, keys[name]) if name in keys and isinstance(value, dict) else value
        for name, value in params.items()
    }


def _with_scoring(cv: CrossValidationOptions, task: Task) -> CrossValidationOptions:
    return cv.model_copy(update={"scoring": check_scoring(cv.scoring, task)})


def _settled(holdout: HoldoutOptions, task: Task) -> HoldoutOptions:
    stratify = task == "classification" and holdout.stratify is not False
    return holdout.model_copy(update={"stratify": stratify})
