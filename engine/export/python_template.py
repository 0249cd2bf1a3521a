"""A model exported from Namu. It needs Python 3.11, and nothing outside the standard library.

    predict(row)        the label, or the value
    predict_proba(row)  for a classifier, the probability of each of CLASSES

A row is a dict with a key for each of FEATURES. None, NaN and "" are missing values, and so is a level
that training did not see. A date is a `date`, a `datetime` or ISO text, in UTC unless it has a zone.
"""

import json
import math
from datetime import UTC, datetime, timedelta
from typing import Any

# BEGIN MODEL
FEATURES: list[tuple[str, str, list[str]]] = []  # name, type, levels
CLASSES: list[Any] | None = None
THRESHOLD: float | None = None
_LINK = "mean"
_STARTS: list[float] = []
_TERMS: list[Any] = json.loads("[]")
_TREES: list[Any] = json.loads("[]")
# END MODEL

_CODES = [{level: code for code, level in enumerate(levels)} for _, _, levels in FEATURES]
_MISSING = {"", "none", "nan", "nat", "<na>"}
_TRUTH = dict.fromkeys(["0", "0.0", "false", "f", "no", "n"], 0.0)
_TRUTH |= dict.fromkeys(["1", "1.0", "true", "t", "yes", "y"], 1.0)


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
    for (name, kind, _), codes in zip(FEATURES, _CODES, strict=True):
        if name not in row:
            raise ValueError(f"The row lacks {name!r}. For a missing value, give None.")
        try:
            values.append(_code(row[name], codes) if kind == "category" else _number(row[name], kind))
        except (KeyError, TypeError, ValueError, OverflowError):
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


def _code(cell: Any, codes: dict[str, int]) -> int | None:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return None
    level = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return codes.get(level, codes.get(level.strip()))


def _number(cell: Any, kind: str) -> float | None:
    text = str(cell).strip()
    if text.lower() in _MISSING:
        return None
    if kind == "boolean":
        return _TRUTH[text.lower()]
    if kind == "datetime":
        moment = datetime.fromisoformat(text)
        elapsed = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
        return float(elapsed // timedelta(microseconds=1))
    if math.isinf(float(cell)):
        raise ValueError
    return float(cell)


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
