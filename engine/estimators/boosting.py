"""Gradient boosting, with the parameters of scikit-learn's `HistGradientBoosting*`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self, cast

import numpy as np

from engine.arrays import Floats
from engine.estimators.base import Classifier, Estimator, Regressor
from engine.explain.importance import impurity_importances
from engine.model.model import Boosting, Model


@dataclass(kw_only=True, eq=False, repr=False)
class _Boosted(Estimator):
    learning_rate: float = 0.1
    max_iter: int = 100
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2_regularization: float = 0.0
    max_features: float = 1.0
    max_bins: int = 255
    monotonic_cst: Any = None
    interaction_cst: Any = None
    early_stopping: bool | str = "auto"
    scoring: str = "loss"
    validation_fraction: float | None = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-7

    algorithm: ClassVar[str] = "gradient_boosting"

    @property
    def feature_importances_(self) -> Floats:
        return impurity_importances(self._model)

    def _hold(self, model: Model) -> Self:
        """A score is minus the loss, before the first round and after each. A file keeps none."""
        boosting = cast(Boosting, model.boosting)
        self.n_trees_per_iteration_ = len(boosting.baseline)
        self.n_iter_ = len(model.trees) // self.n_trees_per_iteration_
        curves = boosting.learning_curve or {}
        self.train_score_ = -np.array(curves.get("train", []))
        self.validation_score_ = -np.array(curves.get("validation") or [])
        return super()._hold(model)


@dataclass(kw_only=True, eq=False, repr=False)
class GradientBoostingClassifier(_Boosted, Classifier):
    loss: str = "log_loss"

    def decision_function(self, X: Any) -> Floats:
        """The second class's log-odds, or with more classes (rows, classes) of logits."""
        scores = self._predictor.scores(self._encoded(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores


@dataclass(kw_only=True, eq=False, repr=False)
class GradientBoostingRegressor(_Boosted, Regressor):
    loss: str = "squared_error"
    quantile: float | None = None
