"""The parts of a model's page that say what it has learnt. Each is fetched as it comes into view."""

from base64 import b64encode
from typing import Annotated, Literal

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.explanations import service as explanations
from app.explanations.charts import dependence_picture
from app.explanations.schemas import DependenceOptions, ImportanceOptions
from app.http.dependencies import ModelRef, Service
from app.models.service import get_model
from app.web.pages import Position, page_router, render, render_aside, window
from engine.errors import InputError

router = page_router("/models/{ref}")

RULES_A_PAGE = 10
BARS_SHOWN = 20
WAIT_SECONDS = 120

Index = Annotated[int, Query(ge=0, lt=2**31)]


@router.get("/rules")
def rules_part(
    request: Request,
    service: Service,
    ref: ModelRef,
    index: Index = 0,
    collapse: bool = False,
    page: Position = 1,
) -> Response:
    rules = explanations.rules(service.cache.get(ref), index, collapse, *window(page, RULES_A_PAGE))
    return render(request, "parts/rules", rules=rules, page=page, size=RULES_A_PAGE)


@router.get("/importance")
async def importance_part(
    request: Request, service: Service, ref: ModelRef, method: Literal["impurity", "permutation", "shap"]
) -> Response:
    served = await run_in_threadpool(service.cache.get, ref)
    options = ImportanceOptions(method=method, wait=WAIT_SECONDS)
    found = await explanations.importances(service.database, service.runner, served, options)
    return await render_aside(request, "parts/importance", found=found, shown=BARS_SHOWN)


@router.get("/dependence")
async def dependence_part(request: Request, service: Service, ref: ModelRef, feature: Index) -> Response:
    served = await run_in_threadpool(service.cache.get, ref)
    if feature >= len(served.model.features):
        raise InputError("unknown_column", f"The model has no feature at position {feature}.")
    options = DependenceOptions(feature=served.model.features[feature].name, wait=WAIT_SECONDS)
    found = await explanations.partial_dependence(service.database, service.runner, served, options)
    picture = b64encode(await dependence_picture(served, found, "svg")).decode()
    return await render_aside(request, "parts/dependence", found=found, picture=picture)


@router.get("/pruning")
async def pruning_part(request: Request, service: Service, ref: ModelRef) -> Response:
    question = explanations.Question("pruning", ref, None, {})
    found = await explanations.ask_worker(service.database, service.runner, question, WAIT_SECONDS)
    return await render_aside(request, "parts/pruning", found=found)


@router.get("/residuals")
async def residuals_part(request: Request, service: Service, ref: ModelRef) -> Response:
    model = await run_in_threadpool(get_model, service.database, ref)
    question = explanations.Question("residuals", model.id, None, {})
    found = await explanations.ask_worker(service.database, service.runner, question, WAIT_SECONDS)
    return await render_aside(request, "parts/residuals", model=model, residuals=found)


@router.get("/coefficients")
def coefficients_part(request: Request, service: Service, ref: ModelRef, index: Index = 0) -> Response:
    model = get_model(service.database, ref)
    if index >= len(model.coefficients or ()):
        raise InputError("no_coefficients", f"The model has no coefficients at position {index}.")
    found = (model.coefficients or [])[index]
    terms = sorted(found["terms"], key=lambda term: -abs(term["coefficient"]))
    return render(request, "parts/coefficients", intercept=found["intercept"], terms=terms, shown=BARS_SHOWN)
