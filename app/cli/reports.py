"""Models, metrics and datasets as lines of text."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from app.cli.terminal import shown, table

if TYPE_CHECKING:
    from app.client import Dataset, Model

_METRICS = ["accuracy", "balanced_accuracy", "f1_macro", "roc_auc", "log_loss", "r2", "rmse", "mae"]
_MOST_CLASSES_ACROSS = 12


def model_lines(model: "Model") -> list[str]:
    aliases = f" ({', '.join(model.aliases)})" if model.aliases else ""
    features = f"{len(model.features):,} feature{'' if len(model.features) == 1 else 's'}"
    lines = [f"{model.ref}{aliases}: {model.algorithm}, {model.task} of {model.target} from {features}"]
    if model.status != "ready":
        share = f", {model.progress:.0%} done" if model.status == "running" else ""
        return [*lines, f"Status: {model.status}{share}", *([model.error["message"]] if model.error else [])]
    if model.threshold is not None and model.classes:
        lines.append(f"Predicts {model.classes[1]} from a probability of {model.threshold:.4g}.")
    metrics = model.metrics or {}
    if parts := {part: metrics[part] for part in ("train", "oob", "test") if metrics.get(part)}:
        lines += ["", *metric_lines(parts)]
    if cv := metrics.get("cv"):
        lines += ["", f"Cross-validated {cv['scoring']}: {shown(cv['mean'])} (std {shown(cv['std'])})"]
    return lines


def metric_lines(parts: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """The parts side by side, and then the last one's classes."""
    *_, (title, last) = parts.items()
    names = [name for name in ["n_rows", *_METRICS] if name in last]
    lines = table(["", *parts], [[name, *(part.get(name) for part in parts.values())] for name in names])
    if classes := last.get("per_class"):
        header = [f"class ({title})" if len(parts) > 1 else "class", "precision", "recall", "f1"]
        rows = [[str(each["class"]), each["precision"], each["recall"], each["f1"]] for each in classes]
        if len(classes) <= _MOST_CLASSES_ACROSS:
            header += [f"as {each['class']}" for each in classes]
            for row, counts in zip(rows, last["confusion_matrix"], strict=True):
                row += [int(count) if count == int(count) else count for count in counts]
        lines += ["", *table(header, rows)]
    return lines


def dataset_lines(dataset: "Dataset") -> list[str]:
    rows = [[each["name"], each["type"], each["n_missing"], each["n_distinct"]] for each in dataset.columns]
    title = f"{dataset.name}: {dataset.n_rows:,} rows, id {dataset.id}"
    return [title, "", *table(["column", "type", "missing", "distinct"], rows)]


def params_text(params: Mapping[str, Any]) -> str:
    """As `--param` takes them."""
    return " ".join(
        f"{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in params.items()
    )
