"""Parameters and search spaces as people type them, into a page or on the command line."""

import re
from typing import Any

import orjson

_PYTHON_WORDS = {"None": None, "none": None, "True": True, "False": False}
_BARE_FRACTION = re.compile(r"^(-?)(?=\.\d)")
_DRAW = re.compile(r"(?P<kind>\w+)\s*(?:\((?P<bracketed>.*)\)|:(?P<plain>.*))")


def value_of(text: str) -> Any:
    """JSON, or else a bare word. Whatever receives the value refuses one of the wrong kind, by name."""
    text = text.strip()
    try:
        return orjson.loads(_BARE_FRACTION.sub(r"\g<1>0", text))
    except orjson.JSONDecodeError:
        return _PYTHON_WORDS.get(text, text.strip("'"))


def values_of(text: str) -> Any:
    """One entry of a search's space: `3, 5, null`, or `range(2, 10)` and its like, or `range:2:10`."""
    text = text.strip()
    if draw := _DRAW.fullmatch(text):
        bounds = re.split("[,:]", draw["bracketed"] or draw["plain"] or "")
        return {draw["kind"]: [value_of(each) for each in bounds]}
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    if isinstance(listed := value_of(f"[{text}]"), list):  # these values may hold commas themselves
        return listed
    return [value_of(each) for each in text.split(",") if each.strip()]
