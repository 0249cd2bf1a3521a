"""How rows are set aside to judge a model."""

from dataclasses import dataclass

from engine.checked import Checked, checked, flag, proper_fraction, seed, whole

MAX_FOLDS = 100
_SIZE = "a fraction in (0, 1) or a count of rows"


def _part(value: object) -> bool:
    return whole(1)(value) or proper_fraction(value)


@dataclass(frozen=True)
class Holdout(Checked):
    test_size: float = checked(0.25, "The rows kept for testing.", _SIZE, _part)
    stratify: bool = flag(True, "Keeps the classes' shares equal in both parts. Regression ignores it.")
    seed: int = seed("Seeds the shuffle.")


@dataclass(frozen=True)
class Folds(Checked):
    folds: int = checked(
        5, "The number of folds.", f"a whole number from 2 to {MAX_FOLDS}", whole(2, MAX_FOLDS)
    )
    shuffle: bool = flag(True, "Shuffles the rows before dealing them out.")
    seed: int = seed("Seeds the shuffle.")
    validation_size: float | None = checked(None, "One validation split, in place of folds.", _SIZE, _part)
