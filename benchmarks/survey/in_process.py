"""The engine and the table reader, each beside the libraries that do the same job.

Peers get levels as integers, and only when they predict does numbering them count. Trees stop at depth 12
on the tall table, forests have 20 trees and boosting 20 rounds; 100 classes get 3 rounds.
"""

import io
import pickle
import sys
import warnings
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import skl2onnx
from joblib.externals.loky import get_reusable_executor
from sklearn import (
    clone,
    compose,
    impute,
    inspection,
    linear_model,
    model_selection,
    pipeline,
    preprocessing,
    tree,
)

import engine
from app.pictures.graphs import draw_graph
from app.tables import ReadOptions, Upload, read_table
from benchmarks.boosting import fit_lightgbm
from benchmarks.peers import pair, ydf_columns, ydf_learner
from benchmarks.shap_values import all_shares, in_shap
from benchmarks.survey.shapes import SHAPES
from benchmarks.timing import duration, peak_growth, race, ratio
from engine.data.examples import Examples
from engine.explain.permutation import permutation_losses
from engine.explain.shap import Explainer
from engine.explain.wording import Wording
from engine.export.onnx import to_onnx
from engine.export.svg import tree_svg
from engine.model.format import dumps, loads
from engine.predict import Predictor
from engine.selection.metrics import check_scoring
from engine.warmup import warm_up

N_TREES = 20
GRID = {"max_depth": [3, 6, 9], "min_samples_leaf": [1, 10]}
Contenders = dict[str, Callable[[], Any]]  # Namu first; empty where the work does not apply


class Result(NamedTuple):
    time: str
    ratio: str
    peak_bytes: int


class Bench:
    """Each public method is one kind of work."""

    def __init__(self, shape: str) -> None:
        self._table = table = SHAPES[shape](shape)
        self._values, self._target, self._regression = table.as_numbers(), table.target, table.regression
        self._given = table.frame if table.categories() else self._values
        self._limits = {"max_depth": 12} if shape == "tall" else {}
        self._rounds = 3 if shape == "classes" else N_TREES
        self._tree = pair("DecisionTree", table.regression, **self._limits)
        self._forest = pair("RandomForest", table.regression, n_estimators=N_TREES, **self._limits)

    def read(self) -> Contenders:
        csv = self._table.frame.write_csv().encode()
        return {
            "namu": lambda: read_table(Upload(csv, None, None), ReadOptions()),
            "polars": lambda: pl.read_csv(io.BytesIO(csv), infer_schema_length=1000),
        }

    def tree(self) -> Contenders:
        return self._fits(*self._tree) | self._ydf("DecisionTree")

    def id3(self) -> Contenders:
        theirs = tree.DecisionTreeClassifier(criterion="entropy", **self._limits)
        return {} if self._regression else self._fits(engine.ID3Classifier(**self._limits), theirs)

    def random_forest(self) -> Contenders:
        return self._fits(*self._forest) | self._ydf("RandomForest")

    def extra_trees(self) -> Contenders:
        return self._fits(*pair("ExtraTrees", self._regression, n_estimators=N_TREES, **self._limits))

    def boosting(self) -> Contenders:
        return {"namu": self._boost, "lightgbm": self._boost_peer}

    def logistic(self) -> Contenders:
        steps = impute.SimpleImputer(), preprocessing.StandardScaler(), linear_model.LogisticRegression()
        if self._table.categories():
            encoder = preprocessing.OneHotEncoder(), self._table.categories()
            steps = compose.make_column_transformer(encoder, remainder=steps[1]), steps[2]
        return (
            {}
            if self._regression
            else self._fits(engine.LogisticRegression(), pipeline.make_pipeline(*steps))
        )

    def cross_validation(self) -> Contenders:
        ours, theirs = pair("DecisionTree", self._regression, max_depth=8)
        return {
            "namu": lambda: engine.cross_validate(ours, self._given, self._target, cv=3),
            "sklearn": lambda: model_selection.cross_validate(
                theirs, self._values, self._target, cv=3, n_jobs=-1
            ),
        }

    def search(self) -> Contenders:
        ours, theirs = pair("DecisionTree", self._regression)
        peer = model_selection.GridSearchCV(theirs, GRID, cv=3, n_jobs=-1)
        rows = slice(200_000)  # the peer would take minutes on more
        return {
            "namu": lambda: engine.search(ours, GRID, self._given[rows], self._target[rows], cv=3),
            "sklearn": lambda: peer.fit(self._values[rows], self._target[rows]),
        }

    def predict_tree(self) -> Contenders:
        return self._predictions(self.tree())

    def predict_forest(self) -> Contenders:
        ours, theirs = self._fitted_forests
        return {
            "namu": lambda: ours.predict(self._given),
            "sklearn": lambda: theirs.predict(self._for_peer()),
        }

    def predict_boosting(self) -> Contenders:
        ours, theirs = self._boost(), self._boost_peer()
        return {
            "namu": lambda: ours.predict(self._given),
            "lightgbm": lambda: theirs.predict(self._for_peer()),
        }

    def predict_logistic(self) -> Contenders:
        return {} if self._regression else self._predictions(self.logistic())

    def explain(self) -> Contenders:
        """20 rows, for every class. shap takes no categories, so both explain a forest on their numbers."""
        forest = self._fitted_forests[0]
        model = (
            clone(forest).fit(self._values, self._target).model_
            if self._table.categories()
            else forest.model_
        )
        rows, ours, peer = self._values[:20], Explainer(model), in_shap(model)
        return {
            "namu": lambda: all_shares(ours, model, rows),
            "shap": lambda: peer.shap_values(rows, check_additivity=False),
        }

    def permutation(self) -> Contenders:
        """Two shuffles of each feature, among 2,000 rows."""
        ours, theirs = self._fitted_forests
        rows = np.random.default_rng(0).permutation(len(self._target))[:2000]
        task = ours.model_.task
        examples = Examples.from_frame(self._given, self._target, task).take(rows)
        values, target = self._values[rows], self._target[rows]
        return {
            "namu": lambda: permutation_losses(ours.model_, examples, check_scoring(None, task), repeats=2),
            "sklearn": lambda: inspection.permutation_importance(
                copy(theirs).set_params(n_jobs=1), values, target, n_repeats=2, n_jobs=-1
            ),
        }

    def draw(self) -> Contenders:
        """The top five levels as SVG. scikit-learn's goes through Graphviz."""
        ours, theirs = self._fitted_forests
        return {
            "namu": lambda: tree_svg(Wording(ours.model_), 0, 4),
            "sklearn": lambda: draw_graph("svg", tree.export_graphviz(theirs[0], max_depth=4, filled=True)),
        }

    def export(self) -> Contenders:
        """To ONNX, of a forest on at most 5,000 rows."""
        rows = slice(None, None, -(-len(self._target) // 5000))
        ours, theirs = (clone(each) for each in self._forest)
        ours.fit(self._given[rows], self._target[rows])
        theirs.fit(self._values[rows], self._target[rows])
        return {
            "namu": lambda: to_onnx(ours.model_),
            "skl2onnx": lambda: skl2onnx.to_onnx(
                theirs, self._values[:1].astype(np.float32)
            ).SerializeToString(),
        }

    def load(self) -> Contenders:
        """From bytes to a forest that is ready to predict. A pickle is larger, but is not checked."""
        ours, theirs = self._fitted_forests
        stored, pickled = dumps(ours.model_), pickle.dumps(theirs)
        return {"namu": lambda: Predictor(loads(stored)), "pickle": lambda: pickle.loads(pickled)}

    @cached_property
    def _fitted_forests(self) -> list[Any]:
        fits = self._fits(*self._forest).values()
        return [
            each if hasattr(each, "n_features_in_") else fit()
            for each, fit in zip(self._forest, fits, strict=True)
        ]

    def _fits(self, ours: Any, theirs: Any) -> Contenders:
        return {
            "namu": lambda: ours.fit(self._given, self._target),
            "sklearn": lambda: theirs.fit(self._values, self._target),
        }

    def _predictions(self, fits: Contenders) -> Contenders:
        ours, theirs = fits["namu"](), fits["sklearn"]()
        return {
            "namu": lambda: ours.predict(self._given),
            "sklearn": lambda: theirs.predict(self._for_peer()),
        }

    def _for_peer(self) -> Any:
        return self._table.as_numbers() if self._table.categories() else self._values

    def _ydf(self, kind: str) -> Contenders:
        depth = self._limits.get("max_depth", -2) + 1  # it counts the root
        learner = ydf_learner(kind, self._regression, self._values.shape[1], depth, N_TREES)
        columns = ydf_columns(self._values, self._target)
        return {"ydf": lambda: learner.train(columns)}

    def _boost(self) -> Any:
        kind = engine.GradientBoostingRegressor if self._regression else engine.GradientBoostingClassifier
        return kind(max_iter=self._rounds, early_stopping=False).fit(self._given, self._target)

    def _boost_peer(self) -> Any:
        return fit_lightgbm(self._table, self._values, self._target, self._rounds)


WORKS = [name for name in vars(Bench) if not name.startswith("_")]


def measure(shape: str, works: list[str]) -> dict[str, Result]:
    warnings.simplefilter("ignore")  # peers remark on convergence and on rare classes
    warm_up()
    # scikit-learn's processes take a second to start, which is not to be counted against it.
    model_selection.cross_validate(tree.DecisionTreeRegressor(), np.eye(20), range(20), n_jobs=-1)
    bench, results = Bench(shape), {}
    for work in works:
        if contenders := getattr(bench, work)():
            peak = peak_growth(contenders["namu"])
            ours, *peers = race(1, **contenders).values()
            results[work] = Result(
                duration(ours), ratio(min(peers, key=lambda peer: peer.seconds), ours), peak
            )
            print(shape, work, *results[work][:2], file=sys.stderr, flush=True)
    get_reusable_executor(reuse=True).shutdown()  # or this process would wait minutes for them
    return results
