"""Importances and partial dependence as pictures: what each shows, and in which words."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from app.explanations.service import wording_of
from app.pictures.studio import PictureFormat, draw
from app.predictions.cache import ServedModel
from engine.data.columns import Feature
from engine.explain.spelling import counted, rounded
from engine.explain.wording import Wording
from engine.export.colours import POSITIVE, class_colour

_MOST_BARS, _MOST_LINES = 30, 8
_ROWS = {"test": "held-out row", "training": "training row", "dataset": "row"}
_SCALES = {"value": "", "log_value": " (log scale)", "log_odds": " (log-odds)"}


async def importance_picture(
    served: ServedModel, importances: dict[str, Any], format: PictureFormat
) -> bytes:
    wording = replace(wording_of(served), brief=True)
    items = importances["items"][:_MOST_BARS]
    subtitle, spreads = "Share of the drop in impurity", None
    if importances["method"] == "permutation":
        spreads = [item["std"] for item in items]
        subtitle = (
            f"Worsening of {importances['scoring']} from {rounded(importances['score'])} when shuffled, "
            f"on {_rows_used(importances)}; ± one standard deviation"
        )
    elif importances["method"] == "shap":
        scale = _SCALES.get(importances["scale"], f" ({importances['scale']})")
        subtitle = f"Mean absolute SHAP value{scale}, on {_rows_used(importances)}"
    if len(items) < (total := len(importances["items"])):
        subtitle += f". The top {len(items)} of {total:,}"
    names = [wording.name(item["feature"]) for item in items]
    title, amounts = (
        f"What matters for {wording.name(wording.target)}",
        [item["importance"] for item in items],
    )
    return await draw("app.pictures.charts:draw_bars", format, title, subtitle, names, amounts, spreads)


async def dependence_picture(served: ServedModel, dependence: dict[str, Any], format: PictureFormat) -> bytes:
    wording = replace(wording_of(served), brief=True)
    feature = next(each for each in served.model.features if each.name == dependence["feature"])
    values = [item["value"] for item in dependence["items"]]
    averages = np.array([item["average"] for item in dependence["items"]]).reshape(len(values), -1).T
    name = wording.name(feature.name)
    title = f"How {wording.name(wording.target)} depends on {name}"
    subtitle = f"Partial dependence, on {_rows_used(dependence)}"

    if feature.type == "category" and len(averages) <= 2:  # levels have no order of their own
        order = np.argsort(-averages[-1], kind="stable")
        values, averages = [values[each] for each in order], averages[:, order]

    series, measure = [("", POSITIVE, averages[0].tolist())], "mean prediction"
    if labels := dependence["classes"]:
        moving_most = np.argsort(-np.ptp(averages, axis=1), kind="stable")[:_MOST_LINES]
        series, classes = [], served.model.classes or ()
        for line, each in enumerate([1] if len(labels) == 2 else sorted(moving_most.tolist())):
            position = classes.index(labels[each])
            colour = class_colour(position if len(classes) <= _MOST_LINES else line)
            series.append((wording.class_name(position), colour, averages[each].tolist()))
        measure = f"mean probability of {series[0][0]}" if len(series) == 1 else "mean probability"
        if len(labels) > _MOST_LINES:
            subtitle += f". The {_MOST_LINES} classes of {len(labels):,} that move most"

    if not _fit_an_axis(feature, values):
        names = [_name_of(wording, feature, value) for value in values]
        return await draw("app.pictures.charts:draw_dots", format, title, subtitle, names, series, measure)
    if feature.type == "datetime":
        values = [value and datetime.fromisoformat(value) for value in values]
    subtitle += ". Dashed: when it is missing" * (values[-1] is None)
    return await draw(
        "app.pictures.charts:draw_lines", format, title, subtitle, values, series, measure, name
    )


def _fit_an_axis(feature: Feature, values: list[Any]) -> bool:
    """Not so with a stand-in such as 9999-12-31, since the axis and its margins would overflow."""
    present = [value for value in values if value is not None]
    if feature.type == "datetime":
        return bool(present) and all("1000" < value < "9000" for value in present)
    return feature.type == "number" and bool(present) and max(map(abs, present)) < 1e300


def _name_of(wording: Wording, feature: Feature, value: Any) -> str:
    if value is None:
        return "missing"
    return (
        str(value) if feature.type == "datetime" else wording.value(feature, feature.codes.get(value, value))
    )


def _rows_used(answer: dict[str, Any]) -> str:
    return counted(answer["n_rows"], _ROWS[answer["rows"]])
