"""Values as a page shows them: the templates' filters."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from engine.errors import quoted
from engine.explain.spelling import counted

ALGORITHMS = {
    "tree": ("Decision tree", "One tree of yes-or-no tests that you can read."),
    "id3": ("ID3 tree", "A branch for each level of a category. Classes only."),
    "random_forest": ("Random forest", "Many trees vote. Accurate with little tuning."),
    "extra_trees": ("Extra trees", "A forest with random cuts, and smoother answers."),
    "gradient_boosting": ("Gradient boosting", "Each tree mends the errors of the last."),
    "logistic": ("Logistic regression", "A linear baseline to beat. Classes only."),
}
_METRICS = {"r2": "R²", "rmse": "RMSE", "mae": "MAE", "roc_auc": "ROC AUC"}
_PARTS = {"test": "Held out", "oob": "Out of bag", "train": "Training"}


def number(value: float | None, digits: int = 4) -> str:
    """Rounded to significant digits, but never within the whole part."""
    if value is None:
        return "\N{EN DASH}"
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"


def score(value: float | None) -> str:
    """Scores near 1 keep their trailing zeros, so that a column of them lines up."""
    return f"{value:.3f}" if value is not None and (value == 0 or 0.1 <= abs(value) < 10) else number(value)


def beside(value: float | None, largest: float | None) -> str:
    """To the same decimal place as three digits of `largest`, so that a column of them lines up."""
    if value is None or not largest or not 1e-4 <= abs(largest) < 1e15:
        return number(value, 3)
    return f"{value:z,.{max(2 - math.floor(math.log10(abs(largest))), 0)}f}"


def literal(value: object) -> str:
    """A value in full, as a form takes it: text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_written(value: object, labels: Sequence[object] | None) -> str:
    """A boolean in its column's own words, such as No and Yes."""
    return literal(labels[value] if labels and isinstance(value, bool) else value)


def class_name(label: object, class_names: Mapping[str, str]) -> str:
    return class_names.get(str(label)) or literal(label)


def metric_name(metric: str) -> str:
    return _METRICS.get(metric) or metric.replace("_", " ").capitalize()


def model_name(dataset_name: str) -> str:
    """A suggestion, with only such characters as a model's name may have."""
    return re.sub(r"[^\w.-]+", "-", dataset_name)[:100].strip("_.-")


def conclusion(rule: Mapping[str, Any]) -> str:
    """What follows a rule's THEN. A name may hold that word too, so the conditions are counted off first."""
    premise = " AND ".join(condition["text"] for condition in rule["conditions"])
    return str(rule["text"][len(f"IF {premise}") :].partition(" THEN ")[2])


def judged_on(metrics: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """The reports that a model has, each under its title, the most trustworthy first."""
    return [(title, metrics[part]) for part, title in _PARTS.items() if metrics.get(part)]


FILTERS: dict[str, Callable[..., Any]] = {
    "algorithm_name": lambda algorithm: ALGORITHMS[algorithm][0],
    "as_written": as_written,
    "beside": beside,
    "class_name": class_name,
    "conclusion": conclusion,
    "counted": counted,
    "grouped": "{:,}".format,
    "judged_on": judged_on,
    "literal": literal,
    "metric_name": metric_name,
    "model_name": model_name,
    "number": number,
    "percent": "{:.1%}".format,
    "quoted": quoted,
    "score": score,
}
