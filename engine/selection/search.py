"""Choosing among candidates by cross-validation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError
from engine.params import AnyTreeParams, BoostingParams, ForestParams, LogisticParams, Params
from engine.predict import Predictor
from engine.selection.metrics import LOWER_IS_BETTER
from engine.selection.shared import SHARED_PARAMS, boosted_scores, shared_scores
from engine.selection.splitting import Split
from engine.selection.validation import run_fits, scores_on, summaries
from engine.threads import spans
from engine.train.fit import fit, fit_trees, trees_a_batch
from engine.train.grow import Progress
from engine.train.prune import Pruner
from engine.train.ranking import Ranked
from engine.train.setting import Setting

MAX_PRUNING_STEPS = 1000
_FOLDS_AT_ONCE = 10


class Ranking(NamedTuple):
    """`results` holds `{params, scores, mean, std, rank}` for each candidate, best first."""

    results: list[dict[str, Any]]
    best: int  # the winner's position among the candidates

    @property
    def best_params(self) -> dict[str, Any]:
        return dict(self.results[0]["params"])

    @property
    def best_score(self) -> float:
        return float(self.results[0]["mean"])


def score_candidates(
    ranked: Ranked,
    candidates: Sequence[Params],
    folds: list[Split],
    scoring: str,
    threads: int,
    progress: Progress | None = None,
) -> Floats:
    """(candidates, folds). Candidates that can share a growth do."""
    shared = ("max_iter",) if isinstance(candidates[0], BoostingParams) else SHARED_PARAMS
    names = [name for name in vars(candidates[0]) if name not in shared]
    groups: dict[str, list[int]] = {}
    for position, params in enumerate(candidates):
        groups.setdefault(repr([getattr(params, name) for name in names]), []).append(position)

    first = candidates[0]
    grow_together = not isinstance(first, ForestParams | BoostingParams | LogisticParams)
    folds_at_once = (
        min(trees_a_batch(*ranked.ranks.shape), _FOLDS_AT_ONCE, len(folds)) if grow_together else 1
    )
    some_folds = spans(len(folds), math.ceil(len(folds) / folds_at_once))
    places = [(positions, span) for positions in groups.values() for span in some_folds]
    tasks = [([candidates[position] for position in positions], folds[span]) for positions, span in places]
    cells_each = ranked.ranks.size * folds_at_once
    by_task = run_fits(partial(_score_group, scoring), ranked, tasks, first, cells_each, threads, progress)
    scores = np.empty((len(candidates), len(folds)))
    for place, found in zip(places, by_task, strict=True):
        scores[place] = found
    return scores


def _score_group(scoring: str, ranked: Ranked, task: tuple[list[Any], list[Split]], threads: int) -> Floats:
    """(candidates, folds), or what broadcasts to that. Only trees get more than one fold."""
    group, folds = task
    if isinstance(group[0], LogisticParams):
        predictor = Predictor(fit(ranked, group[0], folds[0].train))
        return np.array(scores_on(predictor, ranked.examples.take(folds[0].test)).metric(scoring))
    if isinstance(group[0], BoostingParams):
        return boosted_scores(ranked, group, folds[0], scoring, threads)[:, None]
    return shared_scores(ranked, group, folds, scoring, threads)


def rank(candidates: Sequence[Mapping[str, Any]], scores: Floats, scoring: str) -> Ranking:
    """Equal means share a rank, and keep the candidates' order."""
    rows = summaries(scores)
    means = np.array([row["mean"] for row in rows], np.float64)
    if np.isnan(means).all():
        raise InputError("no_scores", f"No fold holds enough rows or classes for {scoring}. Use fewer folds.")
    badness = np.nan_to_num(means if scoring in LOWER_IS_BETTER else -means, nan=np.inf)
    # Equal fold scores in another order may add up differently in the last bits.
    fraction, exponent = np.frexp(badness)
    badness = np.ldexp(fraction.round(13), exponent)
    order = badness.argsort(kind="stable")
    ranks = badness[order].searchsorted(badness[order]) + 1
    results = [
        {"params": dict(candidates[position]), **rows[position], "rank": place}
        for position, place in zip(order.tolist(), ranks.tolist(), strict=True)
    ]
    return Ranking(results, int(order[0]))


def pruning_steps(
    ranked: Ranked,
    params: AnyTreeParams,
    folds: list[Split],
    scoring: str,
    threads: int,
    progress: Progress | None = None,
) -> tuple[list[dict[str, Any]], float]:
    """A single tree's cost-complexity path with each step's cross-validated score, and the best alpha.

    Among equal scores the smallest tree is best.
    """
    setting = Setting.of(ranked, None, replace(params, ccp_alpha=0.0))
    path = Pruner(fit_trees(setting, threads), len(setting.rows)).path()
    steps = np.arange(len(path.ccp_alphas))
    if len(steps) > MAX_PRUNING_STEPS:  # steps among small trees matter most, so they are thinned least
        steps = np.unique(len(steps) - np.geomspace(1, len(steps), MAX_PRUNING_STEPS).round().astype(np.intp))
    alphas, leaves, impurities = (column[steps].tolist() for column in path)
    candidates = [replace(params, ccp_alpha=alpha) for alpha in alphas]
    scores = score_candidates(ranked, candidates, folds, scoring, threads, progress)
    table = [
        {"alpha": alpha, "leaves": n_leaves, "impurity": impurity, "score": row["mean"], "std": row["std"]}
        for alpha, n_leaves, impurity, row in zip(alphas, leaves, impurities, summaries(scores), strict=True)
    ]
    if np.isnan(scores).all():  # too few rows to judge by, so nothing is pruned
        return table, 0.0
    return table, rank(table[::-1], scores[::-1], scoring).best_params["alpha"]
