"""A model exported from Namu. It needs Python 3.11, and nothing outside the standard library.

    predict(row)        the label, or the value
    predict_proba(row)  for a classifier, the probability of each of CLASSES

A row is a dict with a key for each of FEATURES. None, NaN, "" and MARKERS are missing values, and so is
a level that training did not see. A date is a `date`, a `datetime` or ISO text, in UTC unless it has a zone.
"""

import json
import math
from datetime import timedelta
from typing import Any

from engine.data.cells import Markers, Spellings, level_text, read_text

# BEGIN MODEL
FEATURES: list[tuple[str, str, list[str]]] = []  # name, type, levels
MARKERS: list[str] = []
CLASSES: list[Any] | None = None
THRESHOLD: float | None = None
_LINK = "mean"
_STARTS: list[float] = []
_TERMS: list[Any] = json.loads("[]")
_TREES: list[Any] = json.loads("[]")
# END MODEL

_SPELLINGS = [Spellings(levels) for _, _, levels in FEATURES]
_MARKERS = Markers(MARKERS)


def predict(row: dict[str, Any]) -> Any:
    outputs = _outputs(row)
    if CLASSES is None:
        return outputs[0]
    return CLASSES[outputs.index(max(outputs)) if THRESHOLD is None else outputs[1] >= THRESHOLD]


def predict_proba(row: dict[str, Any]) -> list[float]:
    if CLASSES is None:
        raise TypeError("A regression has no probabilities. Call predict.")
    return _outputs(row)


def _outputs(row: dict[str, Any]) -> list[float]:
    values = []
    for (name, kind, _), levels in zip(FEATURES, _SPELLINGS, strict=True):
        if name not in row:
            raise ValueError(f"The row lacks {name!r}. For a missing value, give None.")
        try:
            values.append(_code(row[name], levels) if kind == "category" else _number(row[name], kind))
        except (ValueError, OverflowError):
            raise ValueError(f"{name!r} holds {row[name]!r}, which is not a {kind}.") from None

    scores = list(_STARTS)
    _add_trees(values, scores)
    _add_terms(values, scores)
    if _LINK == "mean":
        return [score / len(_TREES) for score in scores]
    if _LINK in ("identity", "log"):
        return scores if _LINK == "identity" else [math.exp(min(scores[0], 700.0))]
    logits = [0.0, *scores] if _LINK == "logit" else scores
    best = max(logits)
    odds, total = [math.exp(logit - best) for logit in logits], 0.0
    for each in odds:  # `sum` rounds in another way
        total += each
    return [each / total for each in odds]


def _code(cell: Any, levels: Spellings) -> int | None:
    text = level_text(cell)
    is_gap = not isinstance(cell, str) and text in ("None", "nan", "NaT", "<NA>")
    return None if is_gap or _MARKERS.match(text) else levels.code(text)


def _number(cell: Any, kind: str) -> float | None:
    if kind == "number" and isinstance(cell, timedelta):
        cell = cell.total_seconds()
    elif kind == "number" and hasattr(cell, "__float__") and not isinstance(cell, str):
        cell = float(cell)  # a float32 prints fewer digits than it has
    value = read_text(str(cell), kind, _MARKERS)
    return None if math.isnan(value) else value


def _add_trees(values: list[Any], scores: list[float]) -> None:
    for first_child, feature, threshold, missing_child, by_level, edges, outputs, amounts in _TREES:
        node = 0
        while first_child[node]:
            value, child = values[feature[node]], missing_child[node]
            if isinstance(value, float):
                child = value > threshold[node]
            elif value is not None:
                child = by_level[str(node)].get(str(value), child)
            node = first_child[node] + child
        for entry in range(edges[node], edges[node + 1]):
            scores[outputs[entry]] += amounts[entry]


def _add_terms(values: list[Any], scores: list[float]) -> None:
    for value, (centre, scale, coefficients) in zip(values, _TERMS, strict=False):
        if isinstance(value, float):
            size, term = min(max((value - centre) / scale, -1e100), 1e100), 0
        elif value is not None:
            size, term = 1.0, value
        else:
            continue
        for output, coefficient in enumerate(coefficients[term]):
            scores[output] += size * coefficient
