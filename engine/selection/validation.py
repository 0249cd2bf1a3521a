"""Cross-validation of one set of parameters."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.data.examples import Examples
from engine.params import ForestParams, Params
from engine.predict import Predictor
from engine.selection.metrics import Scores, finite_or_none
from engine.selection.splitting import Split
from engine.selection.thresholds import ThresholdGoal
from engine.threads import Item, Result, run_each
from engine.train.fit import fit
from engine.train.grow import Progress
from engine.train.ranking import Ranked

# Smaller fits spend their time in Python, where threads would only queue for the GIL.
_CELLS_WORTH_A_THREAD = 100_000


class Validation(NamedTuple):
    threshold: float | None  # as given, or as chosen for a goal
    report: dict[str, Any]


class _Trial(NamedTuple):
    """What a fold's model gives for the fold's rows."""

    on_test: Floats
    on_train: Floats
    fit_seconds: float
    predict_seconds: float


def cross_validate(
    ranked: Ranked,
    params: Params,
    folds: list[Split],
    scoring: str,
    threads: int,
    progress: Progress | None = None,
    threshold: float | ThresholdGoal | None = None,
) -> Validation:
    """Each fold is fitted once. A goal is met on each row's chance under the model trained without it."""
    examples, cells = ranked.examples, ranked.ranks.size
    if isinstance(threshold, ThresholdGoal):
        trials = run_fits(partial(_try_fold, params), ranked, folds, params, cells, threads, progress)
        rows = np.concatenate([fold.test for fold in folds])
        held_out = Scores.of(examples, np.concatenate([trial.on_test for trial in trials]), rows=rows)
        threshold = held_out.sweep.best(threshold, examples.classes or ())
        by_fold = list(map(partial(_judge, examples, scoring, threshold), folds, trials))
    else:  # each fold is judged at once, since the outputs for many classes are too large to keep
        work = partial(_score_fold, params, scoring, threshold)
        by_fold = run_fits(work, ranked, folds, params, cells, threads, progress)
    scores, train_scores, fit_seconds, score_seconds = np.array(by_fold).T
    report = {
        "scoring": scoring,
        **summaries(scores[None])[0],
        "train_scores": [finite_or_none(score) for score in train_scores],
        "fit_seconds": fit_seconds.tolist(),
        "score_seconds": score_seconds.tolist(),
    }
    return Validation(threshold, report)


def _try_fold(params: Params, ranked: Ranked, fold: Split, threads: int) -> _Trial:
    started = time.perf_counter()
    model = fit(ranked, params, fold.train, threads)
    fitted = time.perf_counter()
    predictor = Predictor(model, threads)
    on_test = predictor.outputs(ranked.examples.take(fold.test).values)
    predicted = time.perf_counter()
    on_train = predictor.outputs(ranked.examples.take(fold.train).values)
    return _Trial(on_test, on_train, fitted - started, predicted - fitted)


def _judge(
    examples: Examples, scoring: str, threshold: float | None, fold: Split, trial: _Trial
) -> tuple[float, float, float, float]:
    started = time.perf_counter()
    score = Scores.of(examples, trial.on_test, threshold, fold.test).metric(scoring)
    score_seconds = trial.predict_seconds + time.perf_counter() - started
    train_score = Scores.of(examples, trial.on_train, threshold, fold.train).metric(scoring)
    return score, train_score, trial.fit_seconds, score_seconds


def _score_fold(
    params: Params, scoring: str, threshold: float | None, ranked: Ranked, fold: Split, threads: int
) -> tuple[float, float, float, float]:
    return _judge(ranked.examples, scoring, threshold, fold, _try_fold(params, ranked, fold, threads))


def scores_on(predictor: Predictor, examples: Examples) -> Scores:
    return Scores.of(examples, predictor.outputs(examples.values), predictor.model.threshold)


def run_fits(
    work: Callable[[Ranked, Item, int], Result],
    ranked: Ranked,
    items: Sequence[Item],
    params: Params,
    cells_each: int,
    threads: int,
    progress: Progress | None,
) -> list[Result]:
    """`work` of the table, each item and the threads that it may use. A forest keeps all busy by itself."""
    finished: list[Item] = []

    def note(item: Item) -> None:
        finished.append(item)
        if progress:
            progress(len(finished) / len(items))

    is_forest = isinstance(params, ForestParams)
    if ranked.cluster and not (is_forest and len(items) < ranked.cluster.cores):
        return ranked.cluster.map(work, ranked, items, note)
    apart = not is_forest and len(items) >= threads

    def run(item: Item) -> Result:
        result = work(ranked, item, 1 if apart else threads)
        note(item)
        return result

    return run_each(run, items, threads if apart and cells_each > _CELLS_WORTH_A_THREAD else 1)


def summaries(scores: Floats) -> list[dict[str, Any]]:
    """`scores`, `mean` and `std` for each row of (candidates, folds). A fold with no score is left out."""
    scored = np.ma.masked_invalid(scores)
    columns = (scored.tolist(), scored.mean(axis=1).tolist(), scored.std(axis=1).tolist())
    return [{"scores": row, "mean": mean, "std": std} for row, mean, std in zip(*columns, strict=True)]
