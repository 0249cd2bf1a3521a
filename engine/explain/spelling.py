"""Users' text and numbers, written so that they can be read and cannot act."""

import math
import re

# Controls, line separators, overrides of direction, and what XML or UTF-8 cannot hold.
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_AMBIGUOUS_LEVEL = re.compile(r'[,{}"]|^\s|\s$|^$|missing| AND | THEN ')


def visible(text: str, longest: int | None = None) -> str:
    """On one line, with each control character as its escape. A long text loses its middle."""
    text = _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], text)
    if longest is None or len(text) <= longest:
        return text
    tail = longest // 3  # names that start alike, as a survey's questions do, differ at the end
    return f"{text[: longest - tail - 1]}…{text[-tail:]}"


def level_words(level: str, longest: int | None = None) -> str:
    """In quotes where it could be taken for two levels, or for part of the sentence."""
    text = visible(level, longest)
    return '"{}"'.format(text.replace('"', '""')) if _AMBIGUOUS_LEVEL.search(level) else text


def exact(number: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(number)).removesuffix(".0")


def rounded(number: float, digits: int = 3) -> str:
    """To that many significant digits, but with every digit before the point."""
    if 1 <= abs(number) < 1e15:
        digits = max(digits, int(math.log10(abs(number) + 0.5)) + 1)
    return f"{number + 0.0:,.{digits}g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
