"""One whole training: set rows aside, choose parameters if asked, fit, and measure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from engine.data.examples import Examples
from engine.errors import Notice, listed
from engine.model.model import Model
from engine.param_rules import make_candidate, make_params
from engine.params import AnyTreeParams, ForestParams, Params
from engine.predict import Predictor
from engine.selection.metrics import check_scoring
from engine.selection.out_of_bag import OutOfBag, trial_calibration
from engine.selection.plans import Folds, Holdout
from engine.selection.search import Ranking, pruning_steps, rank, score_candidates
from engine.selection.splitting import fold_rows, set_aside
from engine.selection.thresholds import ThresholdGoal, check_threshold
from engine.selection.validation import cross_validate, scores_on
from engine.threads import thread_count
from engine.train.fit import fit
from engine.train.grow import Progress
from engine.train.ranking import Cluster, Ranked

_COVERAGES = (0.5, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class Outcome:
    model: Model
    metrics: dict[str, Any]  # `train`, and `test`, `oob` and `cv` where they apply
    notices: list[Notice]
    search: Ranking | None


@dataclass(frozen=True)
class Choice:
    """All that is settled before the final fit."""

    ranked: Ranked
    params: Params
    threshold: float | None
    threads: int
    search: Ranking | None
    cv: dict[str, Any] | None
    notices: list[Notice]
    fitting: Progress | None  # reports the rest of the progress


def run_experiment(
    examples: Examples,
    algorithm: str,
    params: Mapping[str, Any],
    *,
    holdout: Holdout | None = None,
    **options: Any,
) -> Outcome:
    """`options` are those of `choose`. The test rows are set aside first, and touch only the test metrics."""
    train, test, notices = set_aside(examples, holdout)
    choice = choose(train, algorithm, params, **options)
    model = fit(choice.ranked, choice.params, None, choice.threads, choice.fitting)
    predictor = Predictor(replace(model, threshold=choice.threshold), choice.threads)
    metrics: dict[str, Any] = {"train": scores_on(predictor, train).report(curves=not test)}
    metrics |= _measure_forest(choice.ranked, choice.params, predictor, choice.threads)
    if model.boosting:
        metrics["learning_curve"] = model.boosting.learning_curve
    if test:
        metrics["test"] = scores_on(predictor, test).report(curves=True) | _interval_coverage(predictor, test)
    if choice.cv:
        metrics["cv"] = choice.cv
    notices = list(dict.fromkeys([*notices, *choice.notices, *_untrained_classes(train)]))
    return Outcome(predictor.model, metrics, notices, choice.search)


def choose(
    train: Examples,
    algorithm: str,
    params: Mapping[str, Any],
    *,
    cv: Folds | None = None,
    candidates: Sequence[Mapping[str, Any]] | None = None,
    scoring: str | None = None,
    threshold: float | ThresholdGoal | None = None,
    n_jobs: int | None = None,
    cluster: Cluster | None = None,
    progress: Progress | None = None,
) -> Choice:
    """With `candidates`, each is tried on top of `params`, and the best is chosen."""
    scoring = check_scoring(scoring, train.task)
    if threshold is not None:
        check_threshold(threshold, train.classes)
    # One seed for all candidates, even where it is drawn afresh.
    chosen = make_params(algorithm, {**params, **(candidates or [{}])[0]}, train.features, train.classes)
    params = {**params, "random_state": chosen.random_state}
    checked = [
        make_candidate(algorithm, {**params, **each}, train.features, train.classes)
        for each in candidates or ()
    ]
    threads = min(thread_count(n_jobs), thread_count(getattr(chosen, "n_jobs", None) or n_jobs))
    chooses_alpha = getattr(chosen, "ccp_alpha", 0) == "cv"
    chooses, validates = bool(chooses_alpha or candidates), bool(cv) or isinstance(threshold, ThresholdGoal)
    folds, notices = fold_rows(train, cv or Folds()) if chooses or validates else ([], [])
    choosing, validating, fitting = _stages(progress, len(folds) * 3 * chooses, len(folds) * validates, 1.2)

    ranked, ranking, report = Ranked.of(train, threads, cluster, chosen), None, None
    if candidates:
        scores = score_candidates(ranked, checked, folds, scoring, threads, choosing)
        ranking = rank(candidates, scores, scoring)
        chosen = checked[ranking.best]
    elif chooses_alpha:
        unpruned = cast(AnyTreeParams, chosen)
        _, alpha = pruning_steps(ranked, unpruned, folds, scoring, threads, choosing)
        chosen = replace(unpruned, ccp_alpha=alpha)
    if cv or isinstance(threshold, ThresholdGoal):
        threshold, report = cross_validate(ranked, chosen, folds, scoring, threads, validating, threshold)
    threshold = None if threshold is None else float(threshold)
    return Choice(ranked, chosen, threshold, threads, ranking, report if cv else None, notices, fitting)


def _stages(progress: Progress | None, *efforts: float) -> list[Progress | None]:
    """A callback for each stage, that reports its own progress as part of the whole's."""
    if progress is None:
        return [None] * len(efforts)

    def stage(before: float, effort: float) -> Progress:
        return lambda done: progress(0.98 * (before + done * effort) / sum(efforts))

    return [stage(sum(efforts[:position]), effort) for position, effort in enumerate(efforts)]


def _measure_forest(ranked: Ranked, params: Params, predictor: Predictor, threads: int) -> dict[str, Any]:
    """A forest's out-of-bag metrics. A regression forest's intervals are calibrated on the way."""
    if not isinstance(params, ForestParams):
        return {}
    regression = ranked.examples.classes is None
    bag = (
        OutOfBag(ranked, params, predictor) if params.bootstrap and (params.oob_score or regression) else None
    )
    if regression:
        calibration = bag.calibration() if bag else trial_calibration(ranked, params, threads)
        predictor.model = replace(predictor.model, calibration=calibration)
    scores = bag.scores(predictor.model.threshold) if bag and params.oob_score else None
    return {"oob": scores.report()} if scores else {}


def _interval_coverage(predictor: Predictor, test: Examples) -> dict[str, Any]:
    if predictor.model.calibration is None:
        return {}
    ends = predictor.intervals(test.values, np.array(_COVERAGES)[:, None])
    held = ((ends[..., 0] <= test.target) & (test.target <= ends[..., 1])).mean(axis=1)
    return {"interval_coverage": dict(zip(map(str, _COVERAGES), held.tolist(), strict=True))}


def _untrained_classes(train: Examples) -> list[Notice]:
    if train.classes is None:
        return []
    counts = np.bincount(train.target.astype(np.intp), minlength=len(train.classes))
    absent = [label for label, count in zip(train.classes, counts, strict=True) if not count]
    message = f"No training row has the class {listed(absent)}, so it is never predicted."
    return [Notice("untrained_class", message)] if absent else []
