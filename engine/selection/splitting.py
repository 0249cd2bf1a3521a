"""Holdouts and folds. Under the same seed they are scikit-learn's, row for row."""

import math
from typing import NamedTuple

import numpy as np

from engine.arrays import Ints, Mask, stable_order
from engine.data.examples import Examples
from engine.errors import InputError, Notice, listed
from engine.selection.plans import Folds, Holdout


class Split(NamedTuple):
    train: Ints
    test: Ints


class Parts(NamedTuple):
    train: Examples
    test: Examples | None
    notices: list[Notice]


def set_aside(examples: Examples, holdout: Holdout | None) -> Parts:
    """The training and test parts, both under the levels that training holds."""
    if holdout is None:
        return Parts(examples, None, [])
    split, notices = holdout_rows(examples, holdout)
    train = examples.take(split.train)
    features = train.features_in_use()
    test = examples.take(split.test).under(features) if len(split.test) else None
    return Parts(train.under(features), test, notices)


def holdout_rows(examples: Examples, holdout: Holdout, name: str = "test_size") -> tuple[Split, list[Notice]]:
    """As `train_test_split`, but a class with one row stays in training where that would refuse."""
    n_test = _test_rows(holdout.test_size, len(examples), name)
    rng = np.random.RandomState(holdout.seed)
    if examples.classes is None or not holdout.stratify:
        shuffled = rng.permutation(len(examples))
        return Split(shuffled[n_test:], shuffled[:n_test]), []

    codes = examples.target.astype(np.intp)
    counts = np.bincount(codes)
    members = [rows for rows in np.split(stable_order(codes), counts.cumsum()[:-1]) if len(rows) > 1]
    lonely, notices = _lonely_rows(examples)
    sizes = counts[counts > 1]
    if not members:
        return Split(np.arange(len(examples)), np.arange(0)), notices
    n_test = min(n_test, int(sizes.sum()) - 1)
    to_train = _apportion(sizes, int(sizes.sum()) - n_test, rng)
    shuffled_classes = [rows[rng.permutation(len(rows))] for rows in members]
    train = np.concatenate([rows[:size] for rows, size in zip(shuffled_classes, to_train, strict=True)])
    test = np.concatenate([rows[size:] for rows, size in zip(shuffled_classes, to_train, strict=True)])
    return Split(np.append(rng.permutation(train), lonely.nonzero()[0]), rng.permutation(test)), notices


def fold_rows(examples: Examples, plan: Folds) -> tuple[list[Split], list[Notice]]:
    """As `KFold` or `StratifiedKFold`, but the only row of a class is never held out."""
    n_rows = len(examples)
    if plan.validation_size is not None and plan.shuffle:
        split, notices = holdout_rows(
            examples, Holdout(plan.validation_size, seed=plan.seed), "validation_size"
        )
        return _usable([split]), notices
    if plan.validation_size is not None:
        n_train = n_rows - _test_rows(plan.validation_size, n_rows, "validation_size")
        return [Split(np.arange(n_train), np.arange(n_train, n_rows))], []
    if plan.folds > n_rows:
        raise InputError(
            "too_few_rows", f"{plan.folds} folds need as many training rows, and there are {n_rows}."
        )

    rng = np.random.RandomState(plan.seed)
    fold_of_row = np.empty(n_rows, np.intp)
    notices = []
    if examples.classes is None:
        sizes = np.bincount(np.arange(n_rows) % plan.folds)
        fold_of_row[rng.permutation(n_rows) if plan.shuffle else slice(None)] = np.arange(plan.folds).repeat(
            sizes
        )
    else:
        codes = examples.target.astype(np.intp)
        members = [rows for rows in np.split(stable_order(codes), np.bincount(codes).cumsum()) if len(rows)]
        dealt = 0
        for rows in sorted(members, key=lambda rows: rows[0]):  # classes are dealt in order of appearance
            folds = np.sort(np.arange(dealt, dealt + len(rows)) % plan.folds)
            fold_of_row[rows] = rng.permutation(folds) if plan.shuffle else folds
            dealt += len(rows)
        lonely, notices = _lonely_rows(examples)
        fold_of_row[lonely] = -1
    held_out = (fold_of_row == fold for fold in range(plan.folds))
    return _usable([Split((~rows).nonzero()[0], rows.nonzero()[0]) for rows in held_out]), notices


def _usable(splits: list[Split]) -> list[Split]:
    if not (usable := [split for split in splits if len(split.test)]):
        raise InputError("too_few_rows", "Cross-validation needs a class with at least two training rows.")
    return usable


def _test_rows(size: float, n_rows: int, name: str) -> int:
    n_test = size if isinstance(size, int) else math.ceil(size * n_rows)
    if n_test >= n_rows:
        message = (
            f"{name} {size} leaves none of the {n_rows} rows to train on. Lower it, or hold nothing out."
        )
        raise InputError("too_few_rows", message)
    return n_test


def _apportion(sizes: Ints, total: int, rng: np.random.RandomState) -> Ints:
    """Shares `total` among classes by largest remainder, drawing lots among equal remainders."""
    exact = sizes / sizes.sum() * total
    shares = np.floor(exact)
    remainders, spare = exact - shares, total - int(shares.sum())
    for remainder in np.unique(remainders)[::-1]:
        if spare <= 0:
            break
        lucky = rng.permutation(np.flatnonzero(remainders == remainder))[:spare]
        shares[lucky] += 1
        spare -= len(lucky)
    return np.asarray(shares, np.intp)


def _lonely_rows(examples: Examples) -> tuple[Mask, list[Notice]]:
    codes = examples.target.astype(np.intp)
    lonely = np.bincount(codes)[codes] == 1
    if not lonely.any():
        return lonely, []
    named = listed([(examples.classes or ())[code] for code in np.sort(codes[lonely])])
    message = (
        f"A class with one row cannot be stratified, so it stays in training and is not tested: {named}."
    )
    return lonely, [Notice("rare_class", message)]
