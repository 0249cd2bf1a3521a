"""A model file as the estimator of its kind."""

from os import PathLike
from pathlib import Path
from typing import Any

from engine.estimators import boosting, models
from engine.estimators.base import Estimator
from engine.model.format import loads

ESTIMATORS: tuple[type[Estimator], ...] = (
    models.DecisionTreeClassifier,
    models.DecisionTreeRegressor,
    models.ID3Classifier,
    models.RandomForestClassifier,
    models.RandomForestRegressor,
    models.ExtraTreesClassifier,
    models.ExtraTreesRegressor,
    boosting.GradientBoostingClassifier,
    boosting.GradientBoostingRegressor,
    models.LogisticRegression,
)


def load(path: str | PathLike[str]) -> Any:
    """From a file that `save` wrote or the service exported. It runs no code from the file."""
    model = loads(Path(path).read_bytes())
    [kind] = [each for each in ESTIMATORS if (each.algorithm, each.task) == (model.algorithm, model.task)]
    return kind.from_model(model)
