"""The form that takes one row, and the explained prediction that answers it."""

import json
import shlex
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from app.datasets.service import read_rows
from app.explanations.schemas import ExplainOptions
from app.explanations.service import explain
from app.http.dependencies import ModelRef, Service
from app.models.service import get_model
from app.predictions.cache import ServedModel
from app.predictions.schemas import PredictOptions
from app.predictions.service import predict
from app.tables import Upload
from app.typed_values import value_of
from app.web.forms import Form, filled
from app.web.models import dataset_of
from app.web.pages import Position, page_router, render, render_aside
from engine.data.columns import Feature

router = page_router("/models/{ref}")

MOST_OPTIONS = 40  # a category with more levels is typed in
CONTRIBUTIONS_SHOWN = 12


@router.get("/row")
def row_part(request: Request, service: Service, ref: ModelRef, row: Position = 1) -> Response:
    served = service.cache.get(ref)
    return render(
        request,
        "parts/row",
        served=served,
        values=_stored_row(service, served, row),
        labels=_boolean_labels(served),
        most_options=MOST_OPTIONS,
    )


@router.get("/call")
def call_part(request: Request, service: Service, ref: ModelRef) -> Response:
    served = service.cache.get(ref)
    values = _stored_row(service, served, 1)
    row = {feature.name: values.get(feature.name) for feature in served.model.features}
    return render(request, "parts/call", command=_curl_line(request, served, row))


@router.post("/explain")
async def answer_part(request: Request, service: Service, ref: ModelRef, form: Form) -> Response:
    served = await run_in_threadpool(service.cache.get, ref)
    given = filled(form)
    row = {
        feature.name: _cell(feature, given.get(f"cell.{position}"))
        for position, feature in enumerate(served.model.features)
    }
    upload = Upload(_as_body(row).encode(), "application/json")
    options = ExplainOptions.model_validate({"index": given.get("index", 0)})
    explained = await explain(served, upload, options)
    predicted = await run_in_threadpool(predict, served, upload, PredictOptions())
    item = explained["items"][0]
    return await render_aside(
        request,
        "parts/answer",
        served=served,
        row=row,
        labels=_boolean_labels(served),
        index=options.index,
        explained=explained,
        item=item,
        contributions=sorted(item["contributions"].items(), key=lambda pair: -abs(pair[1])),
        shown=CONTRIBUTIONS_SHOWN,
        probabilities=predicted["probabilities"],
        command=_curl_line(request, served, row),
    )


def _boolean_labels(served: ServedModel) -> dict[str, Any]:
    return {column.name: column.labels for column in served.metadata.table_format.columns}


def _stored_row(service: Service, served: ServedModel, number: int) -> dict[str, Any]:
    """A row of the model's dataset to begin with, or nothing where there is no such row."""
    dataset = dataset_of(service, get_model(service.database, str(served.identity["id"])))
    rows = read_rows(service.database, dataset.id, number - 1, 1)["items"] if dataset else []
    return rows[0] if rows else {}


def _cell(feature: Feature, text: str | None) -> Any:
    """A menu's values are JSON. Typed text that is not a plain number is left to the table reader."""
    if text is None:
        return None
    if feature.type == "boolean" or 0 < len(feature.levels) <= MOST_OPTIONS:
        return value_of(text)
    if feature.type == "number" and type(number := value_of(text)) in (int, float):
        return number
    return text


def _as_body(row: dict[str, Any]) -> str:
    return json.dumps({"rows": [row]}, ensure_ascii=False)


def _curl_line(request: Request, served: ServedModel, row: dict[str, Any]) -> str:
    name, version = served.identity["name"], served.identity["version"]
    url = f"{request.base_url}v1/models/{quote(str(name))}:{version}/predict"
    keyed = request.scope.get("signed_in") or "authorization" in request.headers
    lines = [
        f"curl {shlex.quote(url)}",
        *(['-H "Authorization: Bearer $NAMU_API_KEY"'] if keyed else []),
        "-H 'Content-Type: application/json'",
        f"-d {shlex.quote(_as_body(row))}",
    ]
    return " \\\n  ".join(lines)
