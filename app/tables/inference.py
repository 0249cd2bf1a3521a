"""What type a column of an upload has. The whole column decides; a sample only rules types out."""

from collections import Counter, defaultdict
from collections.abc import Callable

import polars as pl

from app.tables.booleans import is_boolean
from app.tables.conversion import Column
from app.tables.dates import looks_like_date
from app.tables.numbers import ZERO_PADDED, looks_like_number
from app.tables.raw import unread
from engine.data.cells import NO_VALUE, fold_level
from engine.data.columns import ColumnType
from engine.errors import Notice, listed, quoted
from engine.explain.spelling import counted

_SAMPLE = 200
_FEW_WORDS = 5  # more distinct words than this are not slips or markers
_FEW_LEVELS = 12  # so few distinct numbers beside a word are a scale, such as 1, 2, 3+
_MOST_LEVELS_COMPARED = 2000
_DIGITS_ALIKE = str.maketrans("0123456789", "1" * 10)


def infer_type(column: Column) -> tuple[ColumnType, list[Notice]]:
    """A column with a few stray words still gets its type here, and is refused when it is converted."""
    dtype = column.raw.values.dtype
    if dtype != pl.String:
        return "number" if dtype.is_numeric() else "boolean" if dtype == pl.Boolean else "datetime", []
    present = column.text.drop_nulls() if column.text.has_nulls() else column.text
    if present.is_empty():
        return "number", []
    drawn = present if len(present) <= _SAMPLE else present.sample(_SAMPLE, with_replacement=True, seed=0)
    sample = [cell for cell in drawn.to_list() if cell.lower() not in NO_VALUE]
    shapes = Counter(cell.translate(_DIGITS_ALIKE) for cell in sample)  # far fewer than the cells

    def may_be(looks_like: Callable[[str], bool]) -> bool:
        is_too_thin = len(present) > _SAMPLE and len(sample) < _SAMPLE // 4
        return is_too_thin or 5 * sum(n for shape, n in shapes.items() if looks_like(shape)) > len(sample)

    if (not sample or is_boolean(sample)) and is_boolean(present.unique().to_list()):
        return "boolean", []
    if may_be(looks_like_number) and (verdict := _judge_numbers(column)):
        return verdict
    if may_be(looks_like_date) and (verdict := _judge_dates(column)):
        return verdict
    has_few_levels = len(set(sample)) <= _SAMPLE // 2
    return "category", _similar_levels(column.name, present) if has_few_levels else []


def _judge_numbers(column: Column) -> tuple[ColumnType, list[Notice]] | None:
    numerals = column.numerals
    values = numerals.read(numerals.evident_mark or ".")
    words = column.text.filter(unread(column.text, values)[0])
    if values.count() <= len(words):
        may_be_gaps = 0 < words.n_unique() <= _FEW_WORDS and values.n_unique() > _FEW_LEVELS
        return _kept_as_text(column, _beside("numbers", words)) if may_be_gaps else None
    if not numerals.is_marked and column.text.str.contains(ZERO_PADDED).any():
        return "category", []
    if len(numerals.units) > 1:
        return _kept_as_text(column, f"its numbers are in different units ({listed(numerals.units)})")
    if words.is_empty():
        return "number", []
    n_levels = values.drop_nulls().n_unique()
    is_scale = n_levels <= _FEW_LEVELS and 2 * n_levels <= values.count() and len(words) > 1
    are_codes = words.n_unique() > _FEW_WORDS and (values.dtype == pl.Int64 or 10 * len(words) > len(values))
    if are_codes or values.count() < 3 or (is_scale and 50 * len(words) > len(values)):
        return _kept_as_text(column, _beside("numbers", words))
    return "number", []


def _judge_dates(column: Column) -> tuple[ColumnType, list[Notice]] | None:
    values = column.dates.under(column.dates.evident_order or "day_first")
    words = column.text.filter(unread(column.text, values)[0])
    dated = column.text.filter(values.is_not_null())
    if len(dated) < max(len(words), 1) or dated.str.contains("^[0-9]+$").all():  # 20240131 is a number
        return None
    if column.dates.formats == {"%Y-%m"} and words.str.contains("^[0-9]{4}-[0-9]{2}$").any():
        return None  # seasons, such as 2019-20
    if words.n_unique() > _FEW_WORDS and 10 * len(words) > len(values):
        return _kept_as_text(column, _beside("dates", words))
    return "datetime", []


def _beside(kind: str, words: pl.Series) -> str:
    examples = listed(words.unique(maintain_order=True).head(3).to_list())
    return f"beside its {kind} it has {counted(len(words), 'other value')}, such as {examples}"


def _kept_as_text(column: Column, reason: str) -> tuple[ColumnType, list[Notice]]:
    message = (
        f"Column {quoted(column.name)} is read as a category: {reason}. "
        "To change that, pass type= or missing=."
    )
    return "category", [Notice("mixed_column", message)]


def _similar_levels(name: str, present: pl.Series) -> list[Notice]:
    levels = present.unique()
    spellings = defaultdict(list)
    for level in levels.sort() if len(levels) <= _MOST_LEVELS_COMPARED else []:
        spellings[fold_level(level)].append(level)
    similar = next((group for group in spellings.values() if len(group) > 1), None)
    if similar is None:
        return []
    message = (
        f"Column {quoted(name)} has levels that differ only in letter case, width or a full stop, such as "
        f"{listed(similar)}. They are kept apart; if they mean the same, spell them alike."
    )
    return [Notice("similar_levels", message)]
