"""The training form, and the API request that it stands for."""

from typing import Any, get_args

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import FormData

from app.datasets.routes import get_dataset
from app.datasets.schemas import Dataset
from app.http.dependencies import IdOrName, Service
from app.models.routes import train_model
from app.models.schemas import ModelReply, ModelRequest
from app.models.service import get_model
from app.schemas import Key
from app.searches.routes import start_search
from app.searches.schemas import SearchRequest
from app.typed_values import value_of, values_of
from app.web.forms import Form, filled, typed
from app.web.pages import go_to, page_router, render
from app.web.parameters import changed_parameters, parameters_of
from app.web.wording import ALGORITHMS, metric_name
from engine.errors import InputError
from engine.params import PARAMS
from engine.selection.metrics import METRICS
from engine.selection.thresholds import ThresholdMetric

router = page_router("/datasets/{id}/train")

WAIT_SECONDS = 2  # a short job goes straight to its result, and a longer one to its progress


@router.get("")
def training_page(
    request: Request, service: Service, id: IdOrName, target: int | None = None, like: Key | None = None
) -> Response:
    """`like` names a model whose settings the form begins with."""
    model = get_model(service.database, like) if like else None
    dataset = get_dataset(service, id)
    return render(
        request,
        "train",
        dataset=dataset,
        ignored=_unused_columns(dataset, model) if model else (),
        goals=tuple((each, f"The best for: {metric_name(each)}") for each in get_args(ThresholdMetric)),
        target=target,
        like=model,
        given=changed_parameters(model) if model else {},
        algorithms={name: (*ALGORITHMS[name], parameters_of(name)) for name in PARAMS},
        metrics=METRICS,
    )


@router.post("")
async def train_from_form(service: Service, id: IdOrName, form: Form) -> Response:
    body = _model_request(form, await run_in_threadpool(get_dataset, service, id))
    if "searching" in form:
        request = SearchRequest.model_validate(body | _search_fields(form, body["algorithm"]))
        search = await start_search(service, request, Response(), WAIT_SECONDS)
        return go_to(f"/searches/{search.id}")
    model = await train_model(service, ModelRequest.model_validate(body), Response(), WAIT_SECONDS)
    return go_to(f"/models/{model.id}")


def _unused_columns(dataset: Dataset, model: ModelReply) -> set[str]:
    used = {model.target, model.weight, *(feature.name for feature in model.features)}
    return {column.name for column in dataset.columns if column.name not in used}


def _model_request(form: FormData, dataset: Dataset) -> dict[str, Any]:
    # A form names a column by its position, since browsers rewrite the line breaks in a value.
    names = {str(position): column.name for position, column in enumerate(dataset.columns)}
    given = filled(form)
    algorithm = given.get("algorithm", "tree")
    body: dict[str, Any] = {name: given[name].strip() for name in ("name", "task") if name in given}
    body |= {role: names.get(given[role], given[role]) for role in ("target", "weight") if role in given}
    return body | {
        "dataset_id": dataset.id,
        "algorithm": algorithm,
        "params": typed(form, f"params.{algorithm}."),
        "class_names": value_of(given.get("class_names", "{}")),
        "ignore": [names.get(str(position), position) for position in form.getlist("ignore")],
        "holdout": typed(form, "holdout.") if "holding_out" in form else None,
        "cv": typed(form, "cv.") if "validating" in form or "searching" in form else None,
        **_threshold(given, dataset),
    }


def _threshold(given: dict[str, str], dataset: Dataset) -> dict[str, Any]:
    match given.get("threshold"):
        case None:
            return {}
        case "fixed":
            return {"threshold": value_of(given.get("threshold.fixed", ""))}
        case "costs":
            alarm, miss = (value_of(given.get(f"threshold.{error}", "")) for error in ("alarm", "miss"))
            return {"threshold": {"costs": [[0, alarm], [miss, 0]]}}
        case "f1" if positive := given.get("threshold.positive"):
            label = positive.strip() if given.get("target") in _text_columns(dataset) else value_of(positive)
            return {"threshold": {"metric": "f1", "positive": label}}
        case metric:
            return {"threshold": {"metric": metric}}


def _text_columns(dataset: Dataset) -> set[str]:
    """The positions of those whose classes are text, even a class spelled None, 1 or true."""
    return {
        str(position)
        for position, column in enumerate(dataset.format.columns)
        if column.type == "category" or (column.labels and isinstance(column.labels[0], str))
    }


def _search_fields(form: FormData, algorithm: str) -> dict[str, Any]:
    space = {name: values_of(text) for name, text in filled(form, f"space.{algorithm}.").items()}
    if not space:
        raise InputError("invalid_space", "A search needs values to try, for at least one parameter.")
    draws = typed(form, "draws.") if form.get("strategy") == "random" else {}
    return {"space": space, "strategy": form.get("strategy", "grid"), **draws}
