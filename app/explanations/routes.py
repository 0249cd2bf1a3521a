"""/v1/models/{ref}: the tree, its splits, its pruning and the importances."""

from typing import Annotated, Literal

from fastapi import Path, Query, Response

from app.explanations import service as explanations
from app.explanations.schemas import Importances, Pruning, Splits, Tree
from app.http.dependencies import DEFAULT_WAIT, ModelRef, Service, Wait, example
from app.http.routing import json_reply, strict_router
from app.schemas import Key

router = strict_router("/v1/models/{ref}", "explanations")

Index = Annotated[int, Query(ge=0, lt=2**31, description="Which tree of a forest.")]
Format = Annotated[Literal["json"], Query(description="The reply's format.")]
SameRows = Annotated[
    Key | None, Query(description="The training table uploaded again, if the first is gone.")
]


@router.get("/tree", response_model=Tree)
def get_tree(
    service: Service,
    ref: ModelRef,
    index: Index = 0,
    max_depth: Annotated[int | None, Query(ge=0, lt=2**31, description="Leave out deeper nodes.")] = None,
    format: Format = "json",
) -> Response:
    """The nodes as a flat list, the root first."""
    return json_reply(explanations.tree(service.cache.get(ref), index, max_depth))


@router.get("/tree/nodes/{node}/splits", response_model=Splits)
async def get_splits(
    service: Service,
    ref: ModelRef,
    node: Annotated[int, Path(ge=0, lt=2**31, description="A node's id.", openapi_examples=example(0))],
    index: Index = 0,
    dataset_id: SameRows = None,
    wait: Wait = DEFAULT_WAIT,
) -> Response:
    """Why a node split as it did: each feature's best split there, best first."""
    question = explanations.Question("splits", ref, dataset_id, {"index": index, "node": node})
    return json_reply(await explanations.ask_worker(service.database, service.runner, question, wait))


@router.get("/pruning", response_model=Pruning)
async def get_pruning(
    service: Service, ref: ModelRef, dataset_id: SameRows = None, wait: Wait = DEFAULT_WAIT
) -> Response:
    """The cost-complexity path: each alpha, the leaves it leaves, and its cross-validated score."""
    question = explanations.Question("pruning", ref, dataset_id, {})
    return json_reply(await explanations.ask_worker(service.database, service.runner, question, wait))


@router.get("/importance")
def get_importance(
    service: Service, ref: ModelRef, method: Literal["impurity"] = "impurity", format: Format = "json"
) -> Importances:
    """Each feature's share of the drop in impurity, largest first."""
    return explanations.importances(service.cache.get(ref))
