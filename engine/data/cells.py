"""What one cell means to a model. The Python export holds this text, so it uses only the standard library."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from numbers import Integral, Real

# These mean "no value" among numbers, dates and booleans. Among text they are levels like any other.
NO_VALUE = frozenset(
    ["na", "n/a", "n.a.", "n.a", "n/d", "nan", "-nan", "nat", "null", "none", "<na>", "\\n", "(blank)"]
) | {"?", "-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "\u2026"}
NO_VALUE |= {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
TRUTHS = dict.fromkeys(["0", "0.0", "false", "f", "no", "n"], 0.0)
TRUTHS |= dict.fromkeys(["1", "1.0", "true", "t", "yes", "y"], 1.0)
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")
_ZERO_PADDED = re.compile("0[0-9]+")


def tidy(text: str) -> str:
    """Text without the differences that nobody can see: outer spaces, and how accents are stored."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    return text.replace("\0", "").strip()


def fold(text: str) -> str:
    """What spellings of one name or level have in common, whatever their letter case and width."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def fold_level(level: str) -> str:
    """As `fold`; a level may also have picked up a full stop."""
    return fold(level).removesuffix(".") or level


def level_text(cell: object) -> str:
    """The level that a cell stands for: 9, 9.0 and '9' are one, and so are a date and its midnight."""
    if isinstance(cell, str):
        return str(cell)
    if isinstance(cell, Real) and not isinstance(cell, Integral) and float(cell).is_integer():
        return str(int(float(cell)))
    if isinstance(cell, datetime) and cell == cell:  # pandas' NaT is a datetime too
        moment = cell.astimezone(UTC).replace(tzinfo=None) if cell.tzinfo else cell
        text = moment.isoformat(" ", "microseconds").removesuffix("000").removesuffix(".000")
        return text.removesuffix(" 00:00:00")
    return str(cell)


def level_key(level: str) -> str | Decimal:
    """What the spellings of one level have in common: a number's value, or text in any case and width."""
    if time_of_day := re.fullmatch("0?([0-9]{1,2}:[0-9]{2})(?::00)?", level):  # a sheet has 9:30 as 09:30:00
        return time_of_day[1]
    if _NUMBER.fullmatch(level):
        return Decimal(level)
    return fold_level(level)


class Spellings:
    """Finds a level as it is written, or else in a spelling that fits no other."""

    def __init__(self, levels: Sequence[str]) -> None:
        self._exact = {level: code for code, level in enumerate(levels)}
        self._by_key: dict[str | Decimal, int | None] = {}
        for code, key in enumerate(map(level_key, levels)):
            self._by_key[key] = None if key in self._by_key else code

    def code(self, text: str) -> int | None:
        if text in self._exact or (text := tidy(text)) in self._exact:
            return self._exact[text]
        # A spreadsheet drops the zeros of 007, but nothing adds them to 7.
        return None if _ZERO_PADDED.fullmatch(text) else self._by_key.get(level_key(text))

    def is_unambiguous(self, level: str) -> bool:
        return self._by_key[level_key(level)] is not None


class Markers:
    """What the training table wrote for a missing value, such as -200."""

    def __init__(self, texts: Sequence[str] = ()) -> None:
        self.texts = list(texts)
        numbers = [float(text) for text in texts if _NUMBER.fullmatch(text) or text in ("inf", "-inf")]
        truths = [TRUTHS[text] for text in texts if text in ("false", "true")]
        # By column type, the encoded values that they stand for.
        self.values = {"number": numbers, "boolean": truths, "datetime": [], "category": []}
        for text in texts:
            with suppress(ValueError):
                self.values["datetime"].append(_microseconds(text))

    def match(self, text: str) -> bool:
        text = tidy(text)
        is_number = _NUMBER.fullmatch(text) and not _ZERO_PADDED.fullmatch(text)
        return text in self.texts or bool(is_number and float(text) in self.values["number"])


def read_text(text: str, kind: str, markers: Markers) -> float:
    """A number, a boolean or an ISO date, encoded, and NaN if it is missing. Raises ValueError otherwise."""
    text = tidy(text)
    if not text or text.lower() in NO_VALUE or markers.match(text):
        return math.nan
    if kind == "datetime":
        value = _microseconds(f"{text}-01" if re.fullmatch("[0-9]{4}-[0-9]{2}", text) else text)
    elif kind == "boolean" and text.lower() in TRUTHS:
        value = TRUTHS[text.lower()]
    elif kind == "number" and _NUMBER.fullmatch(text) and math.isfinite(float(text)):
        value = float(text)
    else:
        raise ValueError(text)
    return math.nan if value in markers.values[kind] else value


def _microseconds(iso: str) -> float:
    moment = datetime.fromisoformat(iso)
    elapsed = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
    return float(elapsed // timedelta(microseconds=1))
