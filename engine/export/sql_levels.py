"""A category's levels in SQL, however the column's type prints them: 0.5, 0.50, true, 1, Male or MALE."""

import re
from decimal import Decimal

import numpy as np

from engine.data.cells import Markers, level_key
from engine.data.columns import Feature
from engine.export import sql_values as sql
from engine.export.respellings import lookalikes, respellings

# Works on text, as PostgreSQL fails on a cast of what is no number, and SQLite has no patterns to test one.
_SHORTENED = (
    "CASE WHEN RTRIM(LTRIM({text}, '-0123456789'), '0123456789') = '.' "
    "THEN RTRIM(RTRIM({text}, '0'), '.') ELSE {text} END"
)
_OTHER_SPACES = "\t\r\n\xa0"  # written as they are, since the two share no escape
_SPACES = f" {_OTHER_SPACES}"
_DOTTED_I = "\u0130"  # PostgreSQL lowers it to a plain i, which could make one level another
_BOOLEANS = {"false": ["false", "False", "FALSE", "0"], "true": ["true", "True", "TRUE", "1"]}
_MOMENT = re.compile(r"(?P<day>\d{4}-\d\d-\d\d)(?: (?P<time>\d\d:\d\d:\d\d)(?:\.(?P<fraction>\d{1,6}))?)?")


def reading(feature: Feature, markers: Markers) -> str:
    """The column as one of a level's `spellings`, if it holds a level."""
    # SQLite lowers only ASCII letters, and PostgreSQL as many as its locale knows.
    levels = {
        text.encode().lower().decode(): level
        for code, level in enumerate(feature.levels)
        for text in respellings(feature, code)
    }
    if not levels:
        return _as_written(feature)
    likeliest_first = sorted(levels, key=lambda text: text.endswith("."))
    cases = " ".join(f"WHEN {sql.text(text)} THEN {sql.text(levels[text])}" for text in likeliest_first)
    whole = sql.as_text(feature)
    if any(_DOTTED_I in level for level in feature.levels):
        whole = f"REPLACE({whole}, '{_DOTTED_I}', '{_DOTTED_I.casefold()}')"
    folded = _folded(whole)
    if gaps := lookalikes(feature, markers):
        folded = f"CASE WHEN {_trimmed(feature)} NOT IN ({sql.listed(gaps)}) THEN {folded} END"
    return f"CASE {folded} {cases} ELSE {_as_written(feature)} END"


def _folded(text: str) -> str:
    """In lower case, with single spaces. Once lowered, the text holds no X, so that can mark each space."""
    for space in _OTHER_SPACES:
        text = f"REPLACE({text}, '{space}', ' ')"
    return f"TRIM(REPLACE(REPLACE(REPLACE(LOWER({text}), ' ', ' X'), 'X ', ''), 'X', ''))"


def _trimmed(feature: Feature) -> str:
    return f"TRIM({sql.as_text(feature)}, '{_SPACES}')"


def _as_written(feature: Feature) -> str:
    level = written = _trimmed(feature)
    if any(isinstance(level_key(each), Decimal) for each in feature.levels):
        level = _SHORTENED.format(text=written)
        # Where the zeros tell one level from another, they stay.
        kept = {_shortened(each) for each in feature.levels if _is_only_as_written(feature, each)}
        if kept:
            level = f"CASE WHEN {level} IN ({sql.listed(sorted(kept))}) THEN {written} ELSE {level} END"
    if padded := [each for each in feature.levels if each != each.strip(_SPACES)]:
        whole = sql.as_text(feature)
        return f"CASE WHEN {whole} IN ({sql.listed(padded)}) THEN {whole} ELSE {level} END"
    return level


def spellings(feature: Feature, code: int) -> list[str]:
    """The literals of a level."""
    level = feature.levels[code]
    key, others = level_key(level), []
    if isinstance(key, Decimal) and not _is_only_as_written(feature, level):
        others = [_shortened(level), _shortened(f"{key:f}"), *_with_exponent(key)]
    elif isinstance(key, str) and feature.spellings.is_unambiguous(level):
        if moment := _MOMENT.fullmatch(level):
            others = _timestamps(moment["day"], moment["time"] or "00:00:00", moment["fraction"] or "")
        elif key in _BOOLEANS and all(level_key(each) in _BOOLEANS for each in feature.levels):
            others = _BOOLEANS[key]
    unclaimed = [each for each in others if each not in feature.codes]
    return [sql.text(each) for each in dict.fromkeys([level, *unclaimed])]


def _is_only_as_written(feature: Feature, level: str) -> bool:
    """True of a number that shares its value with another level, and of what shortening leaves no digit."""
    if isinstance(level_key(level), Decimal) and not feature.spellings.is_unambiguous(level):
        return True
    return _shortened(level) != level and not _shortened(level).strip("-")


def _shortened(text: str) -> str:
    """As `_SHORTENED`: a decimal without the zeros at its end."""
    return text.rstrip("0").rstrip(".") if re.fullmatch(r"[-0-9]*\.[0-9]*", text) else text


def _with_exponent(value: Decimal) -> list[str]:
    """How the two print a very small or very large double."""
    number = float(value)
    if not number or 1e-4 <= abs(number) < 1e15 or Decimal(repr(number)) != value:
        return []
    return [np.format_float_scientific(number, trim="-"), np.format_float_scientific(number, trim="0")]


def _timestamps(day: str, time: str, fraction: str) -> list[str]:
    """PostgreSQL prints the fewest digits, and Python's libraries store six in SQLite."""
    endings = [f".{fraction}".rstrip("0").rstrip("."), f".{fraction:0<6}"]
    return [f"{day}{separator}{time}{ending}" for separator in " T" for ending in endings]
