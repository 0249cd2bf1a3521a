"""Cross-validation of one set of parameters."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.data.examples import Examples
from engine.params import ForestParams, Params
from engine.predict import Predictor
from engine.selection.metrics import Scores, finite_or_none
from engine.selection.splitting import Split
from engine.selection.thresholds import Sweep, ThresholdGoal
from engine.threads import Item, Result, run_each
from engine.train.fit import fit
from engine.train.grow import Progress
from engine.train.ranking import Ranked

# Smaller fits spend their time in Python, where threads would only queue for the GIL.
_CELLS_WORTH_A_THREAD = 100_000


def cross_validate(
    ranked: Ranked,
    params: Params,
    folds: list[Split],
    scoring: str,
    threads: int,
    progress: Progress | None = None,
    threshold: float | None = None,
) -> dict[str, Any]:
    work = partial(_score_fold, params, scoring, threshold)
    by_fold = run_fits(work, ranked, folds, params, ranked.ranks.size, threads, progress)
    scores, train_scores, fit_seconds, score_seconds = np.array(by_fold).T
    return {
        "scoring": scoring,
        **summaries(scores[None])[0],
        "train_scores": [finite_or_none(score) for score in train_scores],
        "fit_seconds": fit_seconds.tolist(),
        "score_seconds": score_seconds.tolist(),
    }


def _score_fold(
    params: Params, scoring: str, threshold: float | None, ranked: Ranked, fold: Split, threads: int
) -> tuple[float, float, float, float]:
    started = time.perf_counter()
    model = fit(ranked, params, fold.train, threads)
    fitted = time.perf_counter()
    predictor = Predictor(replace(model, threshold=threshold), threads)
    score = scores_on(predictor, ranked.examples.take(fold.test)).metric(scoring)
    scored = time.perf_counter()
    train_score = scores_on(predictor, ranked.examples.take(fold.train)).metric(scoring)
    return score, train_score, fitted - started, scored - fitted


def choose_threshold(
    ranked: Ranked,
    params: Params,
    folds: list[Split],
    goal: ThresholdGoal,
    threads: int,
    progress: Progress | None,
) -> float:
    """On each row's chance under the model that was trained without it."""
    by_fold = run_fits(
        partial(_chances_in_fold, params), ranked, folds, params, ranked.ranks.size, threads, progress
    )
    examples, rows = ranked.examples, np.concatenate([fold.test for fold in folds])
    weights = None if examples.weights is None else examples.weights[rows]
    return Sweep(np.concatenate(by_fold), examples.target[rows] == 1, weights).best(
        goal, examples.classes or ()
    )


def _chances_in_fold(params: Params, ranked: Ranked, fold: Split, threads: int) -> Floats:
    predictor = Predictor(fit(ranked, params, fold.train, threads), threads)
    return predictor.outputs(ranked.examples.values[fold.test])[:, 1]


def scores_on(predictor: Predictor, examples: Examples) -> Scores:
    outputs = predictor.outputs(examples.values)
    return Scores(examples.target, outputs, examples.classes, examples.weights, predictor.model.threshold)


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
