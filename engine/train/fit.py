"""From ranked rows and parameters to a model."""

import math
from dataclasses import fields, replace
from functools import partial
from typing import cast

from engine.arrays import Ints
from engine.data.examples import Examples
from engine.model.model import Linear, Model
from engine.model.trees import Trees, joined
from engine.params import PARAMS, AnyTreeParams, BoostingParams, ForestParams, LogisticParams, Params
from engine.threads import run_each, spans
from engine.train.boost.fit import fit_boosted
from engine.train.grow import Progress, grow
from engine.train.logistic import fit_logistic
from engine.train.prune import prune
from engine.train.ranking import Ranked
from engine.train.sampling import root_of
from engine.train.setting import Setting

# Small trees grow together, to share the fixed cost of each step, as far as the cache holds them.
_SAMPLES_A_BATCH = 2**17
_CELLS_A_BATCH = 2**22
_ALGORITHM_OF = {kind: algorithm for algorithm, kind in PARAMS.items()}


def fit(
    ranked: Ranked,
    params: Params,
    rows: Ints | None = None,
    threads: int = 1,
    progress: Progress | None = None,
) -> Model:
    """Trains on `rows`, by default all. A ccp_alpha of "cv" must have been settled first."""
    if isinstance(params, LogisticParams):
        return as_model(ranked.examples, params, fit_logistic(ranked.examples, rows, params, progress))
    if isinstance(params, BoostingParams):
        trees, boosting = fit_boosted(ranked, rows, params, threads, progress)
        return replace(as_model(ranked.examples, params, trees), boosting=boosting)
    setting = Setting.of(ranked, rows, cast(AnyTreeParams, params))
    return as_model(ranked.examples, params, fit_trees(setting, threads, progress))


def as_model(examples: Examples, params: Params, body: Trees | Linear) -> Model:
    given = {spec.name: getattr(params, spec.name) for spec in fields(params)}
    return Model(_ALGORITHM_OF[type(params)], examples.features, examples.classes, given, body)


def trees_a_batch(n_features: int, n_rows: int) -> int:
    return max(1, min(_SAMPLES_A_BATCH, _CELLS_A_BATCH // n_features) // n_rows)


def fit_trees(setting: Setting, threads: int, progress: Progress | None = None) -> Trees:
    params, n_rows = setting.params, len(setting.rows)
    n_trees = params.n_estimators if isinstance(params, ForestParams) else 1
    if n_trees == 1:
        return prune(grow(setting, [root_of(setting, 0)], threads, progress), params, n_rows)

    finished: list[int] = []

    def note(trees: range) -> None:
        finished.append(len(trees))
        if progress:
            progress(sum(finished) / n_trees)

    def grow_here(trees: range) -> Trees:
        grown = _grow_batch(setting, trees, max(1, threads // n_trees))
        note(trees)
        return grown

    cluster = setting.ranked.cluster
    cores = cluster.cores if cluster else threads
    n_batches = cores * math.ceil(n_trees / trees_a_batch(setting.n_drawn, n_rows) / cores)
    batches = [range(n_trees)[span] for span in spans(n_trees, n_batches)]
    if cluster:
        grow_there = partial(_grow_elsewhere, setting.given_rows, params)
        return joined(cluster.map(grow_there, setting.ranked, batches, note))
    return joined(run_each(grow_here, batches, threads), threads)


def _grow_batch(setting: Setting, trees: range, threads: int) -> Trees:
    roots = [root_of(setting, tree) for tree in trees]
    return prune(grow(setting, roots, threads), setting.params, len(setting.rows))


def _grow_elsewhere(
    rows: Ints | None, params: AnyTreeParams, ranked: Ranked, trees: range, threads: int
) -> Trees:
    return _grow_batch(Setting.of(ranked, rows, params), trees, threads)
