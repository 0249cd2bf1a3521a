"""What every estimator does. The classes themselves only name an algorithm and its parameters."""

import sys
import warnings
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from engine.arrays import Floats
from engine.data.columns import Task
from engine.data.encode import encode
from engine.data.frames import column_names
from engine.errors import InputError
from engine.estimators.conventions import NotFittedError, UnseenLevelWarning, as_expected, read_examples
from engine.model.format import dumps, loads
from engine.model.markers import markers_of
from engine.model.model import Model
from engine.param_rules import make_params
from engine.params import Params
from engine.predict import Predictor
from engine.selection.experiment import run_experiment
from engine.selection.metrics import check_scoring, judge
from engine.threads import thread_count
from engine.train.fit import fit
from engine.train.ranking import Ranked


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
        examples = read_examples(X, y, self.task, sample_weight)
        given = self.engine_params()
        if isinstance(given.get("ccp_alpha"), str):
            outcome = run_experiment(examples, self.algorithm, given, n_jobs=self.n_jobs)
            return self.adopt(outcome.model, X, y)
        params = make_params(self.algorithm, given, examples.features, examples.classes)
        threads = thread_count(self.n_jobs)
        ranked = Ranked.of(examples, threads, params=params)
        self.adopt(self._train(ranked, params, threads), X, y)
        self._after_fit(ranked, params)
        return self

    def engine_params(self) -> dict[str, Any]:
        params = self.get_params()
        del params["n_jobs"]
        return params

    def adopt(self, model: Model, X: Any, y: Any) -> Self:
        """Becomes fitted with a model that was trained on `X` and `y`."""
        names, target = column_names(X), getattr(y, "name", None)
        metadata: dict[str, Any] = {"by_position": True} if names is None else {}
        if isinstance(target, str) and target not in ("", *(feature.name for feature in model.features)):
            metadata["target"] = target
        return self._hold(replace(model, metadata=metadata))

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the stored format, which `load` reads and the service imports."""
        Path(path).write_bytes(dumps(self._model))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """From a file that `save` wrote or the service exported. It runs no code from the file."""
        return cls.from_model(loads(Path(path).read_bytes()))

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """Fitted, and with the parameters that the model was trained with."""
        if (model.algorithm, model.task) != (cls.algorithm, cls.task):
            message = f"This is a {model.algorithm} model for {model.task}, not a {cls.__name__}."
            raise InputError("wrong_estimator", f"{message} engine.load chooses the class.")
        params = {spec.name: model.params[spec.name] for spec in fields(cls) if spec.name in model.params}
        if params.get("bootstrap") is False:  # the service then passes over oob_score, and `fit` refuses it
            params["oob_score"] = False
        return cls(**params)._hold(model)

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

    def _hold(self, model: Model) -> Self:
        self.model_, self.n_features_in_ = model, len(model.features)
        self._ready: dict[int | None, Predictor] = {}  # by `n_jobs`, which may be set after fitting
        return self

    def _train(self, ranked: Ranked, params: Params, threads: int) -> Model:
        return fit(ranked, params, None, threads)

    def _after_fit(self, ranked: Ranked, params: Params) -> None:
        """For what needs the training rows."""

    @property
    def _model(self) -> Model:
        if "model_" not in vars(self):
            message = f"This {type(self).__name__} is not fitted yet. Call fit first."
            raise as_expected(NotFittedError)(message)
        return self.model_

    @property
    def _named(self) -> bool:
        return not self._model.metadata.get("by_position")

    @property
    def _predictor(self) -> Predictor:
        model = self._model
        if self.n_jobs not in self._ready:
            self._ready[self.n_jobs] = Predictor(model, self.n_jobs)
        return self._ready[self.n_jobs]

    def _encoded(self, X: Any) -> Floats:
        features, names = self._model.features, column_names(X)
        if names and not self._named and len(names) == len(features):  # fitted by position, so bound by it
            features = tuple(
                replace(feature, name=name) for feature, name in zip(features, names, strict=True)
            )
        values, notices = encode(X, features, markers_of(self._model))
        for notice in notices:
            warnings.warn(notice.message, UnseenLevelWarning, stacklevel=3)
        return values

    def __getstate__(self) -> dict[str, Any]:
        """The model goes in the stored format, which is small and outlives changes to the classes."""
        return vars(self) | ({"model_": dumps(self.model_), "_ready": {}} if "model_" in vars(self) else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state | ({"model_": loads(state["model_"])} if "model_" in state else {}))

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
        labels = self._model.classes
        typed = np.array(labels)  # which rounds a very long whole number
        return typed if tuple(typed.tolist()) == labels else np.array(labels, object)

    def predict_proba(self, X: Any) -> Floats:
        return self._predictor.outputs(self._encoded(X))

    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Any:
        return self.classes_[self._predictor.decisions(self._predictor.outputs(self._encoded(X)))]


class Regressor(Estimator):
    task: ClassVar[Task] = "regression"

    def predict(self, X: Any) -> Floats:
        return self._predictor.outputs(self._encoded(X))
