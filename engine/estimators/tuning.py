"""Cross-validation and search for estimators, on the same code as the service's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from engine.arrays import plain
from engine.checked import refusal
from engine.estimators.base import Estimator
from engine.estimators.conventions import read_examples
from engine.selection.experiment import choose, run_experiment
from engine.selection.metrics import check_scoring
from engine.selection.plans import Folds
from engine.selection.space import candidates


class SearchResult(NamedTuple):
    best_estimator: Any  # refitted on all the rows
    best_params: dict[str, Any]
    best_score: float
    results: list[dict[str, Any]]  # `{params, scores, mean, std, rank}`, best first


def cross_validate(
    estimator: Estimator,
    X: Any,
    y: Any,
    *,
    cv: int | Folds = 5,
    scoring: str | None = None,
    sample_weight: Any = None,
) -> dict[str, Any]:
    """`scoring`, `scores`, `mean`, `std`, `train_scores`, `fit_seconds` and `score_seconds`."""
    examples = read_examples(X, y, estimator.task, sample_weight)
    options = _options(estimator, cv, scoring)
    return choose(examples, estimator.algorithm, estimator.engine_params(), **options).cv or {}


def search(
    estimator: Estimator,
    space: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    strategy: str = "grid",
    n_iter: int = 10,
    seed: int = 0,
    cv: int | Folds = 5,
    scoring: str | None = None,
    sample_weight: Any = None,
) -> SearchResult:
    """Tries each candidate of `space` (see `engine.selection.space`) on top of the estimator's own."""
    drawn = candidates(strategy, space, n_iter, seed)
    examples = read_examples(X, y, estimator.task, sample_weight)
    params, options = estimator.engine_params(), _options(estimator, cv, scoring)
    outcome = run_experiment(examples, estimator.algorithm, params, candidates=drawn, **options)
    ranking = outcome.search
    assert ranking is not None
    best: Any = replace(estimator, **ranking.best_params).adopt(outcome.model, X, y)
    if "oob" in outcome.metrics:
        best.oob_score_ = outcome.metrics["oob"][check_scoring(None, estimator.task)]
    return SearchResult(best, ranking.best_params, ranking.best_score, ranking.results)


def _options(estimator: Estimator, cv: int | Folds, scoring: str | None) -> dict[str, Any]:
    if not isinstance(plain(cv), int | Folds) or not isinstance(scoring, str | None):
        raise refusal(
            "cv takes a number of folds or engine.Folds, and scoring a metric's name. For a splitter or a "
            "scorer of scikit-learn's, pass the estimator to its cross_validate or GridSearchCV."
        )
    folds = cv if isinstance(cv, Folds) else Folds(plain(cv))
    return {"cv": folds, "scoring": scoring, "n_jobs": estimator.n_jobs}
