"""/v1/models: training, versions and aliases."""

from functools import partial
from typing import Annotated

from fastapi import Body, Path, Query, Response
from fastapi.concurrency import run_in_threadpool

from app.http.dependencies import DEFAULT_LIMIT, DEFAULT_WAIT, Limit, ModelRef, Offset, Service, Wait, example
from app.http.examples import IRIS_REQUEST
from app.http.nesting import SHALLOW_JSON
from app.http.routing import strict_router
from app.http.waiting import accepted, wait_for_creation
from app.models import service as models
from app.models.planning import plan_training
from app.models.schemas import ModelReply, ModelRequest, Name
from app.schemas import Key, Page

router = strict_router("/v1/models", "models")

EXAMPLES = {
    "A small tree": {"value": IRIS_REQUEST | {"params": {"max_depth": 3}}},
    "A cross-validated forest": {"value": IRIS_REQUEST | {"algorithm": "random_forest", "cv": {"folds": 3}}},
    "A pruned tree": {"value": IRIS_REQUEST | {"params": {"ccp_alpha": "cv"}, "holdout": None}},
}
Alias = Annotated[Name, Path(openapi_examples=example("staging"))]


@router.post("", status_code=201, responses=accepted(ModelReply), dependencies=[SHALLOW_JSON])
async def train_model(
    service: Service,
    request: Annotated[ModelRequest, Body(openapi_examples=EXAMPLES)],
    response: Response,
    wait: Wait = DEFAULT_WAIT,
) -> ModelReply:
    """Train a model, as the next version of its name. A name's first version gets the alias `production`."""
    database = service.database
    plan = await run_in_threadpool(plan_training, database, service.settings, request)
    model = await run_in_threadpool(models.start_training, database, request.name, plan)
    discard = partial(models.delete_model, database, model.id)
    await wait_for_creation(service.runner, model.job_id, wait, response, discard)
    response.headers["Location"] = f"{router.prefix}/{model.id}"
    return await run_in_threadpool(models.get_model, database, model.id)


@router.get("")
def list_models(
    service: Service,
    name: Annotated[Key | None, Query(description="Only the versions of this name.")] = None,
    offset: Offset = 0,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[ModelReply]:
    """Every version, the newest first."""
    return models.list_models(service.database, name, offset, limit)


@router.get("/{ref}")
def get_model(service: Service, ref: ModelRef) -> ModelReply:
    """Its status and progress, and once it is ready, its metrics."""
    return models.get_model(service.database, ref)


@router.delete("/{ref}", status_code=204)
def delete_model(
    service: Service,
    ref: ModelRef,
    force: Annotated[
        bool, Query(description="Even if an alias points to it.", openapi_examples=example(True))
    ] = False,
) -> None:
    """Delete a version, named by its id or as `name:version`. Its number is never used again."""
    models.delete_model(service.database, ref, force=force)
    service.cache.refresh()


@router.post("/{ref}/cancel")
def cancel_model(service: Service, ref: ModelRef) -> ModelReply:
    """Stop the training. A model that has already finished stays as it is; the reply's status tells."""
    return models.cancel_model(service.database, ref)


@router.put("/{ref}/aliases/{alias}")
def set_alias(service: Service, ref: ModelRef, alias: Alias) -> ModelReply:
    """Point the alias at this version. `production` is the one that a bare name means."""
    model = models.set_alias(service.database, ref, alias)
    service.cache.refresh()
    return model


@router.delete("/{ref}/aliases/{alias}", status_code=204)
def remove_alias(service: Service, ref: ModelRef, alias: Alias) -> None:
    """Take the alias off this version."""
    models.remove_alias(service.database, ref, alias)
    service.cache.refresh()
