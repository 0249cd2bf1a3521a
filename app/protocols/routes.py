"""/v2, and /v1/models/{ref}/invocations"""

import math
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Header, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app import __version__
from app.http import health
from app.http.dependencies import ModelRef, Resources, Service, example
from app.http.routing import StrictRoute, json_reply
from app.http.uploads import TableUpload, read_body
from app.predictions.cache import ServedModel
from app.predictions.schemas import Predictions, PredictOptions
from app.protocols import inference, mlflow
from app.protocols.documentation import BINARY_REPLY, INFERENCE_BODY, INVOCATION_BODY, errors_as
from app.protocols.schemas import (
    InferenceFailure,
    InferenceResponse,
    InvocationFailure,
    Liveness,
    ModelDescription,
    ModelReadiness,
    Readiness,
    ServerDescription,
)
from app.protocols.tensors import JSON_LENGTH
from app.schemas import Key

router = APIRouter(route_class=StrictRoute)

_BYTES_ON_LOOP = 4096
_V2: dict[str, Any] = {"tags": ["Open Inference Protocol"], "responses": errors_as(InferenceFailure)}
_INFERENCE: dict[str, Any] = _V2 | {
    "responses": _V2["responses"] | BINARY_REPLY,
    "response_model": InferenceResponse,
    "openapi_extra": INFERENCE_BODY,
}

Name = Annotated[Key, Path(description="A model's name.", openapi_examples=example("iris"))]
Version = Annotated[Key, Path(description="A version's number, or an alias.", openapi_examples=example("1"))]
JSONLength = Annotated[
    int | None,
    Header(alias=JSON_LENGTH, ge=1, description="With binary tensors: how many bytes of JSON come first."),
]


@router.get("/v2/", include_in_schema=False)  # as the protocol's own OpenAPI file spells it
@router.get("/v2", **_V2)
async def server_metadata() -> ServerDescription:
    return ServerDescription(name="namu", version=__version__, extensions=["binary_tensor_data"])


@router.get("/v2/health/live", **_V2)
async def server_live() -> Liveness:
    """As /health/live."""
    return Liveness()


@router.get("/v2/health/ready", **_V2)
def server_ready(service: Service) -> Readiness:
    """As /health/ready."""
    health.ready(service)
    return Readiness()


@router.get("/v2/models/{ref}", **_V2)
def model_metadata(service: Service, ref: ModelRef) -> ModelDescription:
    """The inputs are in the order that a single tensor of [rows, features] must have."""
    return inference.describe(service.database, service.cache.get(ref))


@router.get("/v2/models/{ref}/ready", **_V2)
def model_ready(service: Service, ref: ModelRef) -> ModelReadiness:
    """Loads the model. 404 if there is none, and 409 if it is not trained."""
    return ModelReadiness(name=str(service.cache.get(ref).identity["name"]))


@router.post("/v2/models/{ref}/infer", **_INFERENCE)
async def infer(
    service: Service, ref: ModelRef, request: Request, json_length: JSONLength = None
) -> Response:
    """One tensor a feature, by name, or one of [rows, features] in the model's order."""
    body = await read_body(request)

    def respond(served: ServedModel) -> Response:
        document, tensors = inference.infer(served, body, json_length)
        reply = json_reply(document)
        if not tensors:
            return reply
        headers = {JSON_LENGTH: str(len(reply.body))}
        return Response(b"".join([reply.body, *tensors]), 200, headers, "application/octet-stream")

    return await _with_model(service, ref, respond, len(body))


@router.get("/v2/models/{name}/versions/{version}", **_V2)
def version_metadata(service: Service, name: Name, version: Version) -> ModelDescription:
    return model_metadata(service, _ref(name, version))


@router.get("/v2/models/{name}/versions/{version}/ready", **_V2)
def version_ready(service: Service, name: Name, version: Version) -> ModelReadiness:
    return model_ready(service, _ref(name, version))


@router.post("/v2/models/{name}/versions/{version}/infer", **_INFERENCE)
async def infer_with_version(
    service: Service, name: Name, version: Version, request: Request, json_length: JSONLength = None
) -> Response:
    return await infer(service, _ref(name, version), request, json_length)


@router.post(
    "/v1/models/{ref}/invocations",
    tags=["MLflow"],
    response_model=Predictions,
    responses=errors_as(InvocationFailure),
    openapi_extra=INVOCATION_BODY,
)
async def invoke(
    service: Service, ref: ModelRef, options: Annotated[PredictOptions, Query()], upload: TableUpload
) -> Response:
    """What MLflow's scoring server takes, answered as /predict answers."""
    n_bytes = len(upload.data) if mlflow.is_json(upload) else math.inf  # a short file may unpack to many rows
    return await _with_model(
        service, ref, lambda served: json_reply(mlflow.invoke(served, upload, options)), n_bytes
    )


def _ref(name: str, version: str) -> str:
    return f"{name}:{version}" if version.isdecimal() else f"{name}@{version}"


async def _with_model(
    service: Resources, ref: str, respond: Callable[[ServedModel], Response], n_bytes: float
) -> Response:
    """Only a small request to a loaded model is answered on the event loop."""
    served = service.cache.peek(ref)
    # In JSON a cell takes two bytes or more.
    if served and n_bytes <= min(_BYTES_ON_LOOP, 2 * served.cells_on_loop):
        return respond(served)
    return await run_in_threadpool(lambda: respond(service.cache.get(ref)))
