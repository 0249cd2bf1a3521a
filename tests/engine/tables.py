"""Made-up tables with every kind of column, and short ways to train on them."""

from dataclasses import fields

import numpy as np
import polars as pl
from hypothesis import strategies as st

from engine.data.examples import Examples
from engine.param_rules import make_params
from engine.train.fit import fit
from engine.train.ranking import Ranked

seeds = st.integers(0, 2**32 - 1)
CRITERIA = ("gini", "entropy", "squared_error", "poisson", "absolute_error")


def task_of(criterion):
    return "classification" if criterion in ("gini", "entropy") else "regression"


def mixed_frame(rng, n_rows, gaps=True):
    def with_gaps(values):
        share = rng.choice([0, 0.2]) if gaps else 0
        return pl.Series(values).scatter(np.flatnonzero(rng.random(n_rows) < share), None)

    return pl.DataFrame(
        {
            "smooth": with_gaps(rng.normal(size=n_rows)),
            "tied": with_gaps(rng.integers(rng.integers(2, 9), size=n_rows)),
            "rounded": with_gaps(rng.normal(size=n_rows).round(1)),
            "level": with_gaps(rng.choice(list("abcdef"[: rng.integers(2, 7)]), n_rows)),
            "flag": with_gaps(rng.random(n_rows) < 0.3),
        }
    )


def noisy_target(rng, frame, criterion, n_classes=None):
    signal = frame["smooth"].fill_null(1).to_numpy() + (frame["level"] == "b").fill_null(False).to_numpy()
    signal = signal + rng.normal(size=len(frame))
    if task_of(criterion) == "classification":
        return np.digitize(signal, np.linspace(-1, 1.5, (n_classes or rng.integers(2, 6)) - 1))
    return np.append(np.maximum(signal, 0).round(rng.integers(3))[:-1], 1.0)


def mixed_examples(seed, n_rows, criterion, weighted=False, n_classes=None):
    rng = np.random.default_rng(seed)
    frame = mixed_frame(rng, n_rows)
    weights = rng.integers(1, 4, n_rows) if seed % 2 else rng.uniform(0.1, 3, n_rows)
    target = noisy_target(rng, frame, criterion, n_classes)
    return Examples.from_frame(frame, target, task_of(criterion), weights if weighted else None)


def trained(examples, algorithm="tree", threads=1, **params):
    checked = make_params(algorithm, params, examples.features, examples.classes)
    return fit(Ranked.of(examples, threads), checked, None, threads)


def assert_same_splits(one, other, but=()):
    for spec in fields(one):
        if spec.name not in ("outcomes", *but):
            np.testing.assert_array_equal(
                getattr(one, spec.name), getattr(other, spec.name), err_msg=spec.name
            )
