import numpy as np
import pytest
from hypothesis import given, settings
from sklearn import metrics

from engine.selection.thresholds import CURVE_POINTS, Sweep, ThresholdGoal
from tests.engine.tables import seeds

MERITS = [
    (ThresholdGoal("accuracy"), metrics.accuracy_score),
    (ThresholdGoal("balanced_accuracy"), metrics.balanced_accuracy_score),
    (ThresholdGoal("f1"), metrics.f1_score),
    (ThresholdGoal("f1", positive=0), lambda *pair, **more: metrics.f1_score(*pair, pos_label=0, **more)),
    (ThresholdGoal("f1_macro"), lambda *pair, **more: metrics.f1_score(*pair, average="macro", **more)),
    (
        ThresholdGoal(costs=[[-1, 1], [5, 0]]),
        lambda *pair, **more: -(metrics.confusion_matrix(*pair, **more) * [[-1, 1], [5, 0]]).sum(),
    ),
]


def scored_rows(seed, n_rows, digits):
    rng = np.random.default_rng(seed)
    chances = rng.random(n_rows).round(digits)
    truth = rng.random(n_rows) < chances
    truth[:2] = False, True
    return chances, truth, rng.uniform(0.1, 3, n_rows)


@settings(max_examples=30)
@given(seeds)
def test_no_threshold_beats_the_chosen_one(seed):
    chances, truth, weights = scored_rows(seed, 30, 1)
    goal, merit = MERITS[seed % len(MERITS)]
    chosen = Sweep(chances, truth, weights).best(goal, (0, 1))
    merits = [merit(truth, chances >= each, sample_weight=weights) for each in (chosen, *np.arange(11) / 10)]
    assert 0 <= chosen <= 1
    assert merits[0] == pytest.approx(max(merits))


@pytest.mark.parametrize("digits", [1, 5])
def test_each_point_of_the_curves_is_scikit_learns(digits):
    chances, truth, weights = scored_rows(0, 3000, digits)
    roc, precision_recall = Sweep(chances, truth, weights).curves().values()
    *rates, thresholds = metrics.roc_curve(truth, chances, sample_weight=weights, drop_intermediate=False)
    places = [0, *(-thresholds).searchsorted(-np.array(roc["thresholds"][1:]))]
    np.testing.assert_allclose(
        [roc["false_positive_rate"], roc["true_positive_rate"]], np.array(rates)[:, places]
    )
    assert len(places) <= CURVE_POINTS + 1
    assert (roc["false_positive_rate"][-1], roc["true_positive_rate"][-1]) == (1, 1)
    *rates, thresholds = metrics.precision_recall_curve(truth, chances, sample_weight=weights)
    places = thresholds.searchsorted(precision_recall["thresholds"])
    np.testing.assert_allclose(
        [precision_recall["precision"], precision_recall["recall"]], np.array(rates)[:, places]
    )
