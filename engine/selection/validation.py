"""Cross-validation of one set of parameters."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.data.examples import Examples
from engine.params import ForestParams, Params
from engine.predict import Predictor
from engine.selection.metrics import Scores, finite_or_none
from engine.selection.splitting import Split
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
) -> dict[str, Any]:
    def run_fold(fold: Split, own_threads: int) -> tuple[float, float, float, float]:
        started = time.perf_counter()
        model = fit(ranked, params, fold.train, own_threads)
        fitted = time.perf_counter()
        predictor = Predictor(model, own_threads)
        score = scores_on(predictor, ranked.examples.take(fold.test)).metric(scoring)
        scored = time.perf_counter()
        train_score = scores_on(predictor, ranked.examples.take(fold.train)).metric(scoring)
        return score, train_score, fitted - started, scored - fitted

    by_fold = run_fits(run_fold, folds, params, ranked.ranks.size, threads, progress)
    scores, train_scores, fit_seconds, score_seconds = np.array(by_fold).T
    return {
        "scoring": scoring,
        **summaries(scores[None])[0],
        "train_scores": [finite_or_none(score) for score in train_scores],
        "fit_seconds": fit_seconds.tolist(),
        "score_seconds": score_seconds.tolist(),
    }


def scores_on(predictor: Predictor, examples: Examples) -> Scores:
    return Scores(examples.target, predictor.outputs(examples.values), examples.classes, examples.weights)


def run_fits(
    work: Callable[[Item, int], Result],
    items: Sequence[Item],
    params: Params,
    cells_each: int,
    threads: int,
    progress: Progress | None,
) -> list[Result]:
    """`work` of each item and the threads that it may use. A forest keeps them all busy by itself."""
    apart = not isinstance(params, ForestParams) and len(items) >= threads
    outer = threads if apart and cells_each > _CELLS_WORTH_A_THREAD else 1
    finished: list[None] = []

    def run(item: Item) -> Result:
        result = work(item, 1 if apart else threads)
        finished.append(None)
        if progress:
            progress(len(finished) / len(items))
        return result

    return run_each(run, items, outer)


def summaries(scores: Floats) -> list[dict[str, Any]]:
    """`scores`, `mean` and `std` for each row of (candidates, folds). A fold with no score is left out."""
    scored = np.ma.masked_invalid(scores)
    columns = (scored.tolist(), scored.mean(axis=1).tolist(), scored.std(axis=1).tolist())
    return [{"scores": row, "mean": mean, "std": std} for row, mean, std in zip(*columns, strict=True)]
