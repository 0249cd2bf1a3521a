"""/models: the list, a model's page, and a name's versions side by side."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response

from app.datasets.service import find_dataset
from app.errors import NotFoundError
from app.http.dependencies import ModelRef, Service
from app.models import routes as api
from app.models import service as models
from app.models.references import PRODUCTION
from app.models.schemas import ModelReply
from app.schemas import Key
from app.storage.tables import DatasetRow
from app.web.forms import Form
from app.web.pages import Position, go_to, page_router, render, window
from app.web.parameters import changed_parameters
from engine.model.trees import Trees
from engine.selection.metrics import METRICS

router = page_router()

VERSIONS_A_PAGE = 6


@router.get("/models")
def models_page(request: Request, service: Service, page: Position = 1) -> Response:
    found = models.list_models(service.database, None, *window(page))
    return render(request, "models", models=found, page=page)


@router.get("/models/{ref}")
def model_page(request: Request, service: Service, ref: ModelRef) -> Response:
    model = models.get_model(service.database, ref)
    return render(
        request,
        "model",
        model=model,
        dataset=dataset_of(service, model),
        changed=changed_parameters(model),
        metric_names=METRICS[model.task],
        **_trees(service, model),
    )


@router.get("/versions")
def versions_page(request: Request, service: Service, name: Key, page: Position = 1) -> Response:
    found = models.list_models(service.database, name, *window(page, VERSIONS_A_PAGE))
    versions = found.items
    if versions and not any(PRODUCTION in each.aliases for each in versions):
        with suppress(NotFoundError):  # what is serving belongs beside whatever might replace it
            versions = [models.get_model(service.database, name), *versions]
    tasks = dict.fromkeys(version.task for version in versions)
    return render(
        request,
        "versions",
        name=name,
        shown=versions,
        total=found.total,
        page=page,
        size=VERSIONS_A_PAGE,
        metric_names=[metric for task in tasks for metric in METRICS[task]],
        changed=sorted({key for each in versions for key in changed_parameters(each)}),
        comparable=all(_test_rows(each) == _test_rows(versions[0]) for each in versions),
    )


@router.post("/models/{ref}/promote")
def promote_from_form(service: Service, ref: ModelRef) -> Response:
    model = api.set_alias(service, ref, PRODUCTION)
    return go_to(f"/versions?{urlencode({'name': model.name})}")


@router.post("/models/{ref}/cancel")
def cancel_from_form(service: Service, ref: ModelRef) -> Response:
    return go_to(f"/models/{api.cancel_model(service, ref).id}")


@router.post("/models/{ref}/delete")
def delete_from_form(service: Service, ref: ModelRef, form: Form) -> Response:
    api.delete_model(service, ref, force="force" in form)
    return go_to("/models")


def dataset_of(service: Service, model: ModelReply) -> DatasetRow | None:
    """None once it is deleted, and for an imported model."""
    try:
        return find_dataset(service.database, model.dataset_id)
    except NotFoundError:
        return None


def _trees(service: Service, model: ModelReply) -> dict[str, int]:
    """How many there are, and the position of the feature that the first one tests first."""
    body = service.cache.get(model.id).model.body if model.status == "ready" else None
    if not isinstance(body, Trees):
        return {"n_trees": 0, "leading": 0}
    return {"n_trees": len(body), "leading": int(body.feature[0])}


def _test_rows(model: ModelReply) -> tuple[Any, ...]:
    """All that decides which rows a model is tested on."""
    return model.dataset_id, model.target, model.task, model.weight, model.holdout
