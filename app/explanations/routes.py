"""/v1/models/{ref}: the tree and its rules, what matters to the model, and why it answers as it does."""

from typing import Annotated, Any, Literal

from fastapi import Path, Query, Response
from fastapi.concurrency import run_in_threadpool

from app.explanations import charts
from app.explanations import service as explanations
from app.explanations.schemas import (
    Dependence,
    DependenceOptions,
    ExplainOptions,
    Explanations,
    ImportanceOptions,
    Importances,
    Pruning,
    Rule,
    Splits,
    Tree,
)
from app.http.dependencies import DEFAULT_LIMIT, DEFAULT_WAIT, ModelRef, Offset, Service, Wait, example
from app.http.examples import UNLABELLED_ROWS
from app.http.routing import json_reply, strict_router
from app.http.uploads import TableUpload, table_body
from app.pictures.studio import MEDIA_TYPES, PictureFormat
from app.schemas import Key, Page

router = strict_router("/v1/models/{ref}", "explanations")

_TREE_TYPES = {"text": "text/plain", "dot": "text/vnd.graphviz", **MEDIA_TYPES}
Index = Annotated[int, Query(ge=0, lt=2**31, description="Which tree of a forest.")]
SameRows = Annotated[
    Key | None, Query(description="The training table uploaded again, if the first is gone.")
]


def _also_as(*media_types: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {each: {"schema": {"type": "string"}} for each in media_types}}}


@router.get("/tree", response_model=Tree, responses=_also_as(*_TREE_TYPES.values()))
async def get_tree(
    service: Service,
    ref: ModelRef,
    index: Index = 0,
    max_depth: Annotated[int | None, Query(ge=0, lt=2**31, description="Leave out deeper nodes.")] = None,
    format: Literal["json", "text", "dot", "svg", "png"] = "json",
) -> Response:
    """The nodes as a flat list, the root first; or as text or a picture, cut at a depth if too large."""
    served = await run_in_threadpool(service.cache.get, ref)
    if format == "json":
        return json_reply(await run_in_threadpool(explanations.tree, served, index, max_depth))
    if format == "png":
        return _picture_reply(await explanations.tree_as_png(served, index, max_depth), format)
    text = await run_in_threadpool(explanations.tree_written, served, format, index, max_depth)
    return Response(text, media_type=_TREE_TYPES[format])


@router.get("/rules", response_model=Page[Rule])
def get_rules(
    service: Service,
    ref: ModelRef,
    index: Index = 0,
    collapse: Annotated[bool, Query(description="One rule for a branch whose leaves all agree.")] = False,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=0, le=10_000, description="The most rules to return.")] = DEFAULT_LIMIT,
) -> Response:
    """An IF/THEN rule for each leaf, those that cover the most rows first. Every row meets exactly one."""
    return json_reply(explanations.rules(service.cache.get(ref), index, collapse, offset, limit))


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


@router.get("/importance", response_model=Importances, responses=_also_as(*MEDIA_TYPES.values()))
async def get_importance(
    service: Service, ref: ModelRef, options: Annotated[ImportanceOptions, Query()]
) -> Response:
    """How much each feature matters, largest first: by impurity, by shuffling it, or by its SHAP values."""
    served = await run_in_threadpool(service.cache.get, ref)
    answer = await explanations.importances(service.database, service.runner, served, options)
    if options.format == "json":
        return json_reply(answer)
    return _picture_reply(await charts.importance_picture(served, answer, options.format), options.format)


@router.get("/partial-dependence", response_model=Dependence, responses=_also_as(*MEDIA_TYPES.values()))
async def get_partial_dependence(
    service: Service, ref: ModelRef, options: Annotated[DependenceOptions, Query()]
) -> Response:
    """The mean prediction when every row is given the same value of a feature, for each of its values."""
    served = await run_in_threadpool(service.cache.get, ref)
    answer = await explanations.partial_dependence(service.database, service.runner, served, options)
    if options.format == "json":
        return json_reply(answer)
    return _picture_reply(await charts.dependence_picture(served, answer, options.format), options.format)


@router.post("/explain", response_model=Explanations, openapi_extra=table_body(UNLABELLED_ROWS))
async def explain(
    service: Service, ref: ModelRef, options: Annotated[ExplainOptions, Query()], upload: TableUpload
) -> Response:
    """Why each row gets its answer: its path in words, and each feature's exact SHAP value."""
    served = await run_in_threadpool(service.cache.get, ref)
    return json_reply(await explanations.explain(served, upload, options))


def _picture_reply(picture: bytes, format: PictureFormat) -> Response:
    return Response(picture, media_type=MEDIA_TYPES[format])
