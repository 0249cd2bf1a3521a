"""Yes and no, true and false."""

import polars as pl

from engine.data.cells import NO_VALUE, TRUTHS

# Their short forms are too often codes to make a column boolean.
TRUTH = {"false": False, "true": True, "no": False, "yes": True}
_OPPOSITE = {"false": "true", "true": "false", "no": "yes", "yes": "no"}


def is_boolean(levels: list[str]) -> bool:
    words = {level.lower() for level in levels} - (NO_VALUE - {"none"})  # yes, no and none are three answers
    return bool(words) and words <= TRUTH.keys()


def read_booleans(text: pl.Series) -> pl.Series:
    """Null wherever the cell is neither true nor false."""
    levels = text.drop_nulls().unique().to_list()
    true, false = ([level for level in levels if TRUTHS.get(level.lower()) == side] for side in (1, 0))
    is_true = text.is_in(true)
    return is_true.set(~(is_true | text.is_in(false)).fill_null(False), None)


def labels_of(text: pl.Series, values: pl.Series) -> tuple[str, str]:
    """The commonest spellings of false and true. One that never occurs is spelled to match the other."""
    false, true = (min(text.filter(side).mode().to_list(), default="") for side in (~values, values))
    return false or _opposite(true) or "false", true or _opposite(false) or "true"


def _opposite(label: str) -> str:
    word = _OPPOSITE.get(label.lower(), "")
    return word.upper() if label.isupper() else word.title() if label.istitle() else word
