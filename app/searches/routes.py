"""/v1/searches"""

from functools import partial
from typing import Annotated

from fastapi import Body, Response
from fastapi.concurrency import run_in_threadpool

from app.http.dependencies import DEFAULT_LIMIT, DEFAULT_WAIT, IdOrName, Limit, Offset, Service, Wait
from app.http.examples import IRIS_REQUEST
from app.http.nesting import SHALLOW_JSON
from app.http.routing import strict_router
from app.http.waiting import accepted, wait_for_creation
from app.schemas import Page
from app.searches import service as searches
from app.searches.schemas import CandidateResult, SearchReply, SearchRequest

router = strict_router("/v1/searches", "searches")

_GRID = {"max_depth": {"range": [1, 6, 1]}, "min_samples_split": [2, 6]}
_DRAWS = {"min_impurity_decrease": {"loguniform": [0.001, 0.1]}, "min_samples_leaf": {"randint": [1, 5]}}
EXAMPLES = {
    "A grid": {"value": IRIS_REQUEST | {"strategy": "grid", "space": _GRID}},
    "Random draws": {
        "value": IRIS_REQUEST | {"strategy": "random", "n_iter": 20, "scoring": "f1_macro", "space": _DRAWS}
    },
}


@router.post("", status_code=201, responses=accepted(SearchReply), dependencies=[SHALLOW_JSON])
async def start_search(
    service: Service,
    request: Annotated[SearchRequest, Body(openapi_examples=EXAMPLES)],
    response: Response,
    wait: Wait = DEFAULT_WAIT,
) -> SearchReply:
    """Score every candidate by cross-validation and train the best. The test rows never touch the choice."""
    search = await run_in_threadpool(searches.start_search, service.database, service.settings, request)
    discard = partial(searches.discard_search, service.database, search)
    await wait_for_creation(service.runner, search.job_id, wait, response, discard)
    response.headers["Location"] = f"{router.prefix}/{search.id}"
    return await run_in_threadpool(searches.get_search, service.database, search.id)


@router.get("")
def list_searches(service: Service, offset: Offset = 0, limit: Limit = DEFAULT_LIMIT) -> Page[SearchReply]:
    """The newest first."""
    return searches.list_searches(service.database, offset, limit)


@router.get("/{id}")
def get_search(service: Service, id: IdOrName) -> SearchReply:
    """Its status and progress, and once it is ready, the winner."""
    return searches.get_search(service.database, id)


@router.get("/{id}/results")
def list_results(
    service: Service, id: IdOrName, offset: Offset = 0, limit: Limit = DEFAULT_LIMIT
) -> Page[CandidateResult]:
    """Every candidate, the best first."""
    return searches.list_results(service.database, id, offset, limit)


@router.post("/{id}/cancel")
def cancel_search(service: Service, id: IdOrName) -> SearchReply:
    """Stop the search. One that has already finished stays as it is."""
    return searches.cancel_search(service.database, id)


@router.delete("/{id}", status_code=204)
def delete_search(service: Service, id: IdOrName) -> None:
    """Stop it if it is running, and forget its results. Its model stays."""
    searches.delete_search(service.database, id)
