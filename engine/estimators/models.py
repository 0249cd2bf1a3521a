"""The estimators. Their parameters are those of `engine.params`, and are checked by `fit`."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, cast

import numpy as np

from engine.arrays import Floats, Ints
from engine.errors import InputError
from engine.estimators.base import Classifier, Estimator, Regressor
from engine.explain.importance import impurity_importances
from engine.model.model import Linear, Model
from engine.params import ForestParams, Params
from engine.selection.metrics import check_scoring
from engine.selection.out_of_bag import OutOfBag
from engine.train.fit import fit
from engine.train.prune import Pruner, PruningPath
from engine.train.ranking import Ranked


@dataclass(kw_only=True, eq=False, repr=False)
class _Grown(Estimator):
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float | str = 0.0

    @property
    def feature_importances_(self) -> Floats:
        return impurity_importances(self._model)


class _OneTree(_Grown):
    def apply(self, X: Any) -> Ints:
        """The id of the leaf that each row ends in."""
        return np.asarray(self._predictor.leaves(self._encoded(X))[0], np.intp)

    def get_depth(self) -> int:
        return int(self._model.trees.depth.max())

    def get_n_leaves(self) -> int:
        return int(np.count_nonzero(self._model.trees.n_children == 0))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> PruningPath:
        tree = replace(self, ccp_alpha=0.0).fit(X, y, sample_weight).model_.trees
        return Pruner(tree, int(tree.n_samples[0])).path()


@dataclass(kw_only=True, eq=False, repr=False)
class _Cart(_Grown):
    max_features: float | str | None = None
    monotonic_cst: Any = None


@dataclass(kw_only=True, eq=False, repr=False)
class _DecisionTree(_Cart, _OneTree):
    splitter: str = "best"

    algorithm: ClassVar[str] = "tree"


@dataclass(kw_only=True, eq=False, repr=False)
class _Forest(_Cart):
    n_estimators: int = field(default=100, kw_only=False)
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool = False

    algorithm: ClassVar[str] = "random_forest"

    def engine_params(self) -> dict[str, Any]:
        if self.oob_score and not self.bootstrap:
            raise InputError("invalid_parameter", "oob_score needs bootstrap.")
        return super().engine_params()

    def _after_fit(self, ranked: Ranked, params: Params) -> None:
        vars(self).pop("oob_score_", None)
        if self.oob_score:
            scores = OutOfBag(ranked, cast(ForestParams, params), self._predictor).scores()
            self.oob_score_ = scores.metric(check_scoring(None, self.task)) if scores else np.nan


@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeClassifier(_DecisionTree, Classifier):
    criterion: str = "gini"


@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeRegressor(_DecisionTree, Regressor):
    criterion: str = "squared_error"


@dataclass(kw_only=True, eq=False, repr=False)
class ID3Classifier(_OneTree, Classifier):
    criterion: str = "entropy"

    algorithm: ClassVar[str] = "id3"


@dataclass(kw_only=True, eq=False, repr=False)
class RandomForestClassifier(_Forest, Classifier):
    criterion: str = "gini"
    max_features: float | str | None = "sqrt"


@dataclass(kw_only=True, eq=False, repr=False)
class RandomForestRegressor(_Forest, Regressor):
    criterion: str = "squared_error"
    max_features: float | str | None = 1.0


@dataclass(kw_only=True, eq=False, repr=False)
class ExtraTreesClassifier(RandomForestClassifier):
    bootstrap: bool = False

    algorithm: ClassVar[str] = "extra_trees"


@dataclass(kw_only=True, eq=False, repr=False)
class ExtraTreesRegressor(RandomForestRegressor):
    bootstrap: bool = False

    algorithm: ClassVar[str] = "extra_trees"


@dataclass(kw_only=True, eq=False, repr=False)
class LogisticRegression(Classifier):
    """It standardises numbers and one-hot encodes levels itself, and `coef_` is for those terms."""

    C: float = 1.0
    max_iter: int = 100

    algorithm: ClassVar[str] = "logistic"

    def _train(self, ranked: Ranked, params: Params, threads: int) -> Model:
        steps: list[float] = []  # it reports its progress after each
        model = fit(ranked, params, None, threads, steps.append)
        self.n_iter_ = len(steps)
        return model

    @property
    def coef_(self) -> Floats:
        return cast(Linear, self._model.body).coefficients.T

    @property
    def intercept_(self) -> Floats:
        return cast(Linear, self._model.body).intercepts
