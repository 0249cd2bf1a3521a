"""What a forest makes of the training rows that its trees did not draw."""

from dataclasses import replace
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints
from engine.model.model import Calibration
from engine.params import ForestParams
from engine.predict import Predictor
from engine.predict.routing import Router
from engine.selection.metrics import Scores
from engine.train.fit import fit
from engine.train.ranking import Ranked
from engine.train.sampling import left_out
from engine.train.setting import Setting

_FEWEST_ROWS = 10
_MOST_ROWS = 10_000
_MISSES_KEPT = 1999
_TRIAL_TREES = 25
# Where the trees all agree the forest still misses, so the scale of a miss has a floor.
_FLOOR_SHARE = 0.5


class OutOfBag:
    """Rows that every tree drew have no prediction, and are left out."""

    def __init__(self, ranked: Ranked, params: ForestParams, predictor: Predictor) -> None:
        self._examples, self._predictor = ranked.examples, predictor
        self._bits = left_out(Setting.of(ranked, None, params), params.n_estimators)

        sums = np.zeros((len(self._examples), predictor.model.trees.outcomes.n_outputs))

        def vote(router: Router, chunk: Floats, rows: slice) -> Any:
            bits = np.ascontiguousarray(self._bits[:, rows.start // 8 : rows.stop // 8])
            router.add_outputs(chunk, sums[rows], bits)
            return np.unpackbits(bits, 1, len(chunk), "little").sum(axis=0, dtype=np.uint16)

        votes = np.concatenate(predictor.by_chunk(vote, self._examples.values, params.n_estimators // 8))
        self.rows = np.flatnonzero(votes)
        outputs = sums[self.rows] / votes[self.rows, None]
        self.outputs: Floats = outputs[:, 0] if self._examples.classes is None else outputs

    def scores(self, threshold: float | None = None) -> Scores | None:
        return Scores.of(self._examples, self.outputs, threshold, self.rows) if len(self.rows) else None

    def calibration(self) -> Calibration | None:
        rows = _some_of(self.rows)
        voted = (self._bits[:, rows >> 3] >> (rows & 7).astype(np.uint8) & 1).astype(bool)
        return _calibration(self._predictor, self._examples.values[rows], self._examples.target[rows], voted)


def trial_calibration(ranked: Ranked, params: ForestParams, threads: int) -> Calibration | None:
    """Without bootstrap no row is out of bag, so a small trial forest is grown on four fifths of them."""
    examples = ranked.examples
    shuffled = np.random.default_rng(params.random_state).permutation(len(examples))
    rows, training = np.split(shuffled, [min(len(examples) // 5, _MOST_ROWS)])
    if len(rows) < _FEWEST_ROWS:
        return None
    trial = fit(
        ranked, replace(params, n_estimators=min(params.n_estimators, _TRIAL_TREES)), training, threads
    )
    return _calibration(Predictor(trial, threads), examples.values[rows], examples.target[rows], True)


def _some_of(rows: Ints) -> Ints:
    return (
        rows if len(rows) <= _MOST_ROWS else np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False)
    )


def _calibration(predictor: Predictor, values: Floats, target: Floats, voted: Any) -> Calibration | None:
    if len(target) < _FEWEST_ROWS:
        return None
    by_tree = predictor.model.trees.outcomes.outputs()[:, 0][predictor.leaves(values)]
    errors = np.abs(by_tree.mean(axis=0, where=voted) - target)
    floor = _FLOOR_SHARE * float(errors.mean())
    misses = np.sort(errors / (by_tree.std(axis=0, where=voted) + floor)) if floor else errors
    ranks = np.ceil(np.linspace(0, len(misses), min(len(misses), _MISSES_KEPT) + 1)[1:]).astype(np.intp)
    return Calibration(floor, misses[ranks - 1])
