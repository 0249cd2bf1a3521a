"""The rounds of boosting, and when to stop them."""

import math

import numpy as np

from engine.arrays import Floats, Ints, for_kernel, stable_order
from engine.data.examples import Examples
from engine.model.model import Boosting
from engine.model.trees import Trees, joined
from engine.param_rules import check_counts
from engine.params import BoostingParams
from engine.predict.routing import Router
from engine.train.assemble import assemble
from engine.train.boost.grower import Grower
from engine.train.boost.losses import Loss, loss_of
from engine.train.boost.setting import BoostSetting
from engine.train.grow import Progress
from engine.train.ranking import Ranked
from engine.train.setting import row_count, weighted_rows
from engine.train.workspace import borrow_workspace

_ROWS_FOR_EARLY_STOPPING = 10_000
_ROWS_OF_THE_TRAINING_CURVE = 2_000


def fit_boosted(
    ranked: Ranked, rows: Ints | None, params: BoostingParams, threads: int, progress: Progress | None
) -> tuple[Trees, Boosting]:
    """No round depends on `max_iter`, so fewer rounds are the start of more."""
    examples = ranked.examples
    rows, weights = weighted_rows(examples, rows, params)
    if params.loss == "poisson":
        check_counts(examples.target[rows])
    stops = len(rows) > _ROWS_FOR_EARLY_STOPPING if params.early_stopping == "auto" else params.early_stopping
    kept, held_out = _set_aside(examples, rows, params) if stops else (np.arange(len(rows)), rows[:0])

    def loss_on(places: Ints) -> Loss:
        own_weights = None if weights is None else weights[places] / weights[places].mean()
        return loss_of(params, len(examples.classes or ()), examples.target[rows[places]], own_weights)

    setting = BoostSetting.of(ranked, rows[kept], None if weights is None else weights[kept], params, threads)
    loss = loss_on(kept)
    baseline = loss.baseline()
    grower = Grower(setting, loss, baseline, threads)
    on_training = stops and not len(held_out)
    watched = np.arange(len(kept)) if on_training else _spread_out(len(kept), _ROWS_OF_THE_TRAINING_CURVE)
    training = loss_on(kept[watched])
    curve = [training.mean(grower.scores.take(watched, axis=1))]
    validation = (
        _Validation(loss_on(held_out), examples.values[rows[held_out]], baseline) if len(held_out) else None
    )

    parts, done = [], 0
    with borrow_workspace(1) as space:
        try:
            while done < (goal := _sure_rounds(validation.curve if validation else curve, params, stops)):
                pieces = []
                for round_ in range(goal - done):
                    pieces += grower.grow_round(round_ * len(baseline), space)
                    curve.append(training.mean(grower.scores.take(watched, axis=1)))
                    if progress:
                        progress((done + round_ + 1) / params.max_iter)
                parts.append(assemble(setting.tree, pieces, (goal - done) * len(baseline)))
                if validation:
                    validation.follow(parts[-1])
                done = goal
        finally:
            grower.crew.dismiss()
    learning_curve = {
        "metric": loss.name,
        "train": curve,
        "validation": validation.curve if validation else None,
        "n_iter": done,
    }
    return joined(parts), Boosting(baseline, loss.link, learning_curve)


class _Validation:
    """The loss on held-out rows, before the first round and after each. They route by value, not by bin."""

    def __init__(self, loss: Loss, values: Floats, baseline: Floats) -> None:
        self._loss, self._values = loss, for_kernel(values)
        self._scores = np.tile(baseline, (len(values), 1))
        self.curve = [loss.mean(self._scores.T)]

    def follow(self, trees: Trees) -> None:
        n_scores = self._scores.shape[1]
        router = Router(trees, n_scores)
        for first in range(0, len(trees), n_scores):
            router.add_outputs(self._values, self._scores, trees=slice(first, first + n_scores))
            self.curve.append(self._loss.mean(self._scores.T))


def _sure_rounds(curve: list[float], params: BoostingParams, stops: bool) -> int:
    """How many rounds there will be at the least, whatever the next ones bring."""
    if not stops:
        return params.max_iter
    best = 0
    for round_, loss in enumerate(curve):
        if loss < curve[best] - params.tol * (curve[0] - curve[best]):
            best = round_
    return min(best + params.n_iter_no_change, params.max_iter)


def _set_aside(examples: Examples, rows: Ints, params: BoostingParams) -> tuple[Ints, Ints]:
    """Places in `rows`: to train on, and to judge by. Each class gives its share, rounded down."""
    held_out = np.zeros(len(rows), bool)
    if params.validation_fraction is not None:
        share = min(row_count(params.validation_fraction, len(rows)), len(rows) - 1) / len(rows)
        shuffled = np.random.default_rng(params.random_state).permutation(len(rows))
        target = examples.target[rows[shuffled]]
        # Poisson needs a count above zero to be left in training, so those are a class too.
        codes = (target if examples.classes else (target > 0) & (params.loss == "poisson")).astype(np.intp)
        for members in np.split(shuffled[stable_order(codes)], np.bincount(codes).cumsum()):
            held_out[members[: math.floor(share * len(members) + 1e-9)]] = True
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)


def _spread_out(n_rows: int, most: int) -> Ints:
    """Drawn at random, since every n-th row of a table with a rhythm would not stand for the rest."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(most, n_rows), replace=False))
