"""What every estimator does. The classes themselves only name an algorithm and its parameters."""

import sys
import warnings
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from engine.arrays import Floats
from engine.data.columns import Task
from engine.data.encode import encode
from engine.data.examples import Examples
from engine.data.frames import column_names
from engine.errors import InputError
from engine.model.model import Model
from engine.params import Params, make_params
from engine.predict import Predictor
from engine.selection.experiment import run_experiment
from engine.selection.metrics import check_scoring, judge
from engine.threads import thread_count
from engine.train.fit import fit
from engine.train.ranking import Ranked


class NotFittedError(ValueError, AttributeError):
    """Both, as scikit-learn's is, so that `hasattr` is false for what only fitting gives."""


class UnseenLevelWarning(UserWarning):
    """A category held a level that training did not, and it was taken as missing."""


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator:
    """Takes arrays, and pandas or Polars frames with their text, boolean and date columns as they are."""

    random_state: int | None = 0
    n_jobs: int | None = None

    algorithm: ClassVar[str]
    task: ClassVar[Task]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {spec.name: getattr(self, spec.name) for spec in fields(self)}

    def set_params(self, **params: Any) -> Self:
        if unknown := sorted(params.keys() - self.get_params().keys()):
            raise InputError("unknown_parameter", f"{type(self).__name__} has no parameter {unknown[0]!r}.")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        changed = [spec.name for spec in fields(self) if repr(getattr(self, spec.name)) != repr(spec.default)]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        examples = Examples.from_frame(X, y, self.task, sample_weight)
        given = self.engine_params()
        if isinstance(given.get("ccp_alpha"), str):
            return self.adopt(run_experiment(examples, self.algorithm, given, n_jobs=self.n_jobs).model, X)
        params = make_params(self.algorithm, given, examples.features, examples.classes)
        threads = thread_count(self.n_jobs)
        ranked = Ranked.of(examples, threads)
        self.adopt(fit(ranked, params, None, threads), X)
        self._after_fit(ranked, params)
        return self

    def engine_params(self) -> dict[str, Any]:
        params = self.get_params()
        del params["n_jobs"]
        return params

    def adopt(self, model: Model, X: Any) -> Self:
        """Becomes fitted with a model that was trained on `X`."""
        self.model_, self.n_features_in_ = model, len(model.features)
        self._named = column_names(X) is not None
        self._ready: Predictor | None = None
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or r2."""
        return judge(self._predictor, self._encoded(X), y, sample_weight).metric(
            check_scoring(None, self.task)
        )

    @property
    def feature_names_in_(self) -> Any:
        model = self._model
        if not self._named:
            raise AttributeError("The estimator was fitted on an array, whose columns have no names.")
        return np.array([feature.name for feature in model.features], object)

    def _after_fit(self, ranked: Ranked, params: Params) -> None:
        """For what needs the training rows."""

    @property
    def _model(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    @property
    def _predictor(self) -> Predictor:
        model = self._model
        self._ready = self._ready or Predictor(model, self.n_jobs)
        return self._ready

    def _encoded(self, X: Any) -> Floats:
        features, names = self._model.features, column_names(X)
        if names and not self._named and len(names) == len(features):  # fitted by position, so bound by it
            features = tuple(
                replace(feature, name=name) for feature, name in zip(features, names, strict=True)
            )
        values, notices = encode(X, features)
        for notice in notices:
            warnings.warn(notice.message, UnseenLevelWarning, stacklevel=3)
        return values

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"_ready": None} if "_ready" in vars(self) else {})

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so it is there to import."""
        utils = sys.modules["sklearn.utils"]
        classifies = self.task == "classification"
        return utils.Tags(
            estimator_type="classifier" if classifies else "regressor",
            target_tags=utils.TargetTags(required=True),
            classifier_tags=utils.ClassifierTags() if classifies else None,
            regressor_tags=None if classifies else utils.RegressorTags(),
            input_tags=utils.InputTags(allow_nan=True, categorical=True, string=True),
        )


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(Estimator):
    class_weight: dict[Any, float] | str | None = None

    task: ClassVar[Task] = "classification"

    @property
    def classes_(self) -> Any:
        return np.array(self._model.classes)

    def predict_proba(self, X: Any) -> Floats:
        return self._predictor.outputs(self._encoded(X))

    def predict(self, X: Any) -> Any:
        return self.classes_[self._predictor.decisions(self._predictor.outputs(self._encoded(X)))]


class Regressor(Estimator):
    task: ClassVar[Task] = "regression"

    def predict(self, X: Any) -> Floats:
        return self._predictor.outputs(self._encoded(X))
