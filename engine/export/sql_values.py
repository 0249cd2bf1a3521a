"""Literals and column readings that mean the same in SQLite and in PostgreSQL."""

import math
from collections.abc import Iterable
from decimal import Decimal

from engine.data.cells import NO_VALUE, Markers
from engine.data.columns import Feature, Label
from engine.errors import InputError

# SQLite rounds a decimal twice, and so misreads one that lies nearly halfway between two doubles.
_SAFE_SHARE_OF_GAP = 0.49
# Far from 1 it scales by a power of ten that is itself rounded. Scaling by a power of two is exact.
_FAR = 2.0**200

_BOOLEAN = (
    "CASE WHEN LOWER({text}) IN ('1', '1.0', 'true', 't', 'yes', 'y') THEN 1 "
    "WHEN LOWER({text}) IN ('0', '0.0', 'false', 'f', 'no', 'n') THEN 0 END"
)
# The two share no date function, but both can give a date as ISO text. Years start in March here, which
# puts the leap day last.
_MICROSECONDS = """(SELECT CAST(
    (((year_ * 365 + year_ / 4 - year_ / 100 + year_ / 400 + (153 * month_ + 2) / 5 + day_ - 719469) * 1440
      + CAST('0' || SUBSTR(iso, 12, 2) AS BIGINT) * 60 + CAST('0' || SUBSTR(iso, 15, 2) AS BIGINT)
      - CASE SUBSTR(offset_, 1, 1) WHEN '-' THEN -1 ELSE 1 END
      * (CAST('0' || SUBSTR(offset_, 2, 2) AS BIGINT) * 60 + CAST('0' || SUBSTR(offset_, 4, 2) AS BIGINT)))
     * 60 + CAST('0' || SUBSTR(seconds, 2, 2) AS BIGINT)) * 1000000
    + CAST(SUBSTR(SUBSTR(seconds, 5) || '000000', 1, 6) AS BIGINT) AS DOUBLE PRECISION)
  FROM (SELECT iso, CAST(SUBSTR(iso, 9, 2) AS BIGINT) AS day_,
      CAST(SUBSTR(iso, 1, 4) AS BIGINT) - (14 - CAST(SUBSTR(iso, 6, 2) AS BIGINT)) / 12 AS year_,
      CAST(SUBSTR(iso, 6, 2) AS BIGINT) - 3 + (14 - CAST(SUBSTR(iso, 6, 2) AS BIGINT)) / 12 * 12 AS month_,
      SUBSTR(SUBSTR(iso, 1, LENGTH(iso) - LENGTH(LTRIM(SUBSTR(iso, 17), ':.0123456789'))), 17) AS seconds,
      REPLACE(LTRIM(SUBSTR(iso, 17), ':.0123456789'), ':', '') AS offset_
    FROM (SELECT NULLIF({text}, '') AS iso) AS written) AS parts)"""


def number(value: float) -> str:
    """A literal that is read as exactly this double."""
    steps = ""
    while value and not 1 / _FAR <= abs(value) <= _FAR:
        operator, value = ("*", value / _FAR) if abs(value) > 1 else ("/", value * _FAR)
        steps += f" {operator} {_decimal(_FAR)}"
    return f"({double(_decimal(value))}{steps})" if steps else _decimal(value)


def _decimal(value: float) -> str:
    shortest = repr(value)
    gap = math.ulp(math.nextafter(value, 0))
    is_safe = abs(float(Decimal(shortest) - Decimal(value))) <= _SAFE_SHARE_OF_GAP * gap
    return shortest if is_safe else f"{value:.17e}"


def double(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def text(value: str, quote: str = "'") -> str:
    if "\0" in value:
        raise refusal(f"{value[:50]!r} holds a NUL character")
    return quote + value.replace(quote, quote * 2) + quote


def listed(texts: Iterable[str]) -> str:
    return ", ".join(map(text, texts))


def label(value: Label) -> str:
    if isinstance(value, bool):
        return f"(1 = {value:d})"  # SQLite would take TRUE for a column of that name
    if isinstance(value, float):
        return double(number(value))
    return text(value) if isinstance(value, str) else str(value)


def column(feature: Feature) -> str:
    if not feature.name:
        raise refusal("a feature has no name")
    return text(feature.name, '"')


def as_text(feature: Feature) -> str:
    return f"CAST({column(feature)} AS TEXT)"


def reading(feature: Feature, markers: Markers) -> str:
    """A number, boolean or date column as a number, and NULL where it is missing."""
    written, gaps = f"TRIM({as_text(feature)})", list(markers.texts)
    marked = markers.values[feature.type]
    for infinity, sign in ((math.inf, ""), (-math.inf, "-")):
        if infinity in marked:  # it has no literal
            gaps += [f"{sign}Inf", f"{sign}Infinity"]
    is_present = f"LOWER({written}) NOT IN ({listed(['', *sorted(NO_VALUE)])})"
    if gaps:
        is_present += f" AND {written} NOT IN ({listed(gaps)})"
    if feature.type == "number":
        value = f"CASE WHEN {is_present} THEN {double(column(feature))} END"
    else:
        present = (
            f"CASE WHEN {is_present} THEN {written} END" if gaps or feature.type == "datetime" else written
        )
        value = (_BOOLEAN if feature.type == "boolean" else _MICROSECONDS).format(text=present)
    if not (literals := ", ".join(number(each) for each in marked if math.isfinite(each))):
        return value
    unmarked = f"CASE WHEN value_ NOT IN ({literals}) THEN value_ END"
    return f"(SELECT {unmarked} FROM (SELECT {value} AS value_) AS cell)"


def refusal(reason: str) -> InputError:
    return InputError("not_exportable", f"SQL cannot hold this model: {reason}. Export it in another format.")
