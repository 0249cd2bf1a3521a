"""A category's text as a number in ONNX: its level's position plus 1, or else the number after the last's.

Text is looked up as it is. Only a batch with text that is not found goes on to the patterns of other
spellings, where each pattern gives one bit of the number.
"""

import re
from decimal import Decimal
from itertools import accumulate, groupby

import numpy as np
from onnx import TensorProto

from engine.data.cells import Markers, level_key
from engine.data.columns import Feature
from engine.export.onnx_graph import Graph
from engine.export.respellings import lookalikes, respellings

_SPACE = r"[\s\xa0]"
_PATTERN_BYTES = 4000  # with more, RE2's automaton runs out of memory, slows down and prints errors
_LONGEST_LEVEL, _MOST_LEVELS = 100, 1000  # a search takes time in proportion to all the levels' text
_NOT_FOUND = 0


def level_numbers(graph: Graph, feature: Feature, markers: Markers) -> str:
    missing = len(feature.levels) + 1
    numbers = dict.fromkeys(["", *markers.texts], missing)
    numbers |= {level: code + 1 for code, level in enumerate(feature.levels)}
    found = graph.add(
        "LabelEncoder",
        feature.name,
        keys_strings=list(numbers),
        values_int64s=np.array(list(numbers.values())),
        default_int64=_NOT_FOUND,
    )
    found = graph.add("Cast", found, to=TensorProto.DOUBLE)
    as_found, searching = graph.inner("found"), graph.inner("searching")
    searched = found
    for otherwise in (_searched(searching, feature, markers), float(missing)):
        is_found = searching.add("Cast", searched, to=TensorProto.BOOL)
        searched = searching.add("Where", is_found, searched, otherwise)
    return graph.add(
        "If",
        graph.add("Cast", graph.add("ReduceMin", found, keepdims=0), to=TensorProto.BOOL),
        then_branch=as_found.giving(as_found.add("Identity", found)),
        else_branch=searching.giving(searched),
    )


def _searched(graph: Graph, feature: Feature, markers: Markers) -> str | float:
    """The number of the level that the text is another spelling of."""
    patterns = [(code + 1, each) for code in range(len(feature.levels)) if (each := _pattern(feature, code))]
    lengths = accumulate(len(pattern.encode()) for _, pattern in patterns)
    total: str | float = float(_NOT_FOUND)
    for _, part in groupby(zip(lengths, patterns, strict=True), lambda each: each[0] // _PATTERN_BYTES):
        listed = [each for _, each in part]
        for bit in range(len(feature.levels).bit_length()):
            if either := "|".join(pattern for number, pattern in listed if number >> bit & 1):
                fits = _fits(graph, feature, f"(?i:{either})")
                total = graph.add("Add", total, graph.add("Where", fits, float(1 << bit), 0.0))
    if patterns and (gaps := lookalikes(feature, markers)):
        is_gap = _fits(graph, feature, "|".join(map(re.escape, gaps)))
        total = graph.add("Where", is_gap, float(_NOT_FOUND), total)
    return total


def _fits(graph: Graph, feature: Feature, pattern: str) -> str:
    """Whether the text matches, whatever spaces stand around it."""
    return graph.add("RegexFullMatch", feature.name, pattern=f"{_SPACE}*(?:{pattern}){_SPACE}*")


def _pattern(feature: Feature, code: int) -> str:
    """Empty for a level that is found only as it is written."""
    level = feature.levels[code]
    key = level_key(level)
    if len(level) > _LONGEST_LEVEL or len(feature.levels) > _MOST_LEVELS:
        return ""
    if not feature.spellings.is_unambiguous(level):
        return f"(?-i:{re.escape(level)})" if level == level.strip() else ""
    if isinstance(key, Decimal):
        whole, _, fraction = f"{key:f}".partition(".")
        decimals = rf"\.{fraction.rstrip('0')}0*" if fraction.strip("0") else r"(?:\.0*)?"
        return f"{re.escape(level)}|{whole}{decimals}"
    return "|".join(f"{_SPACE}+".join(map(re.escape, text.split())) for text in respellings(feature, code))
