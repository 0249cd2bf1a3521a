"""Decision trees and forests on a vectorised NumPy split engine: arrays in, arrays out.

The names below load on first use, so that serving a model imports no training code.
"""

from importlib import import_module
from typing import Any

_MODULE_OF = {
    "DecisionTreeClassifier": "estimators.models",
    "DecisionTreeRegressor": "estimators.models",
    "ExtraTreesClassifier": "estimators.models",
    "ExtraTreesRegressor": "estimators.models",
    "GradientBoostingClassifier": "estimators.boosting",
    "GradientBoostingRegressor": "estimators.boosting",
    "ID3Classifier": "estimators.models",
    "LogisticRegression": "estimators.models",
    "RandomForestClassifier": "estimators.models",
    "RandomForestRegressor": "estimators.models",
    "cross_validate": "estimators.tuning",
    "load": "estimators.loading",
    "search": "estimators.tuning",
    "Folds": "selection.plans",
    "entropy": "model.impurity",
    "gini": "model.impurity",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'engine' has no attribute {name!r}")
    return getattr(import_module(f"engine.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
