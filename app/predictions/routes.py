"""/v1/models/{ref}/predict and /evaluate"""

from typing import Annotated

from fastapi import Query, Response
from fastapi.concurrency import run_in_threadpool

from app.http.dependencies import ModelRef, Service
from app.http.examples import LABELLED_ROWS, UNLABELLED_ROWS
from app.http.routing import json_reply, strict_router
from app.http.uploads import TableUpload, table_body
from app.predictions import service as predictions
from app.predictions.schemas import EvaluateOptions, Evaluation, Predictions, PredictOptions
from app.tables import Upload

router = strict_router("/v1/models/{ref}", "predictions")

SMALL_BODY_BYTES = 4096


@router.post("/predict", response_model=Predictions, openapi_extra=table_body(UNLABELLED_ROWS))
async def predict(
    service: Service, ref: ModelRef, options: Annotated[PredictOptions, Query()], upload: TableUpload
) -> Response:
    """Columns bind by name. Extra columns are passed over and unseen levels answered, each with a warning."""
    served = service.cache.peek(ref) or await run_in_threadpool(service.cache.get, ref)

    def answer() -> Response:
        return json_reply(predictions.predict(served, upload, options))

    return answer() if _is_small(upload) else await run_in_threadpool(answer)


@router.post("/evaluate", response_model=Evaluation, openapi_extra=table_body(LABELLED_ROWS))
def evaluate(
    service: Service, ref: ModelRef, options: Annotated[EvaluateOptions, Query()], upload: TableUpload
) -> Response:
    """The model's metrics on a table that has its target column too."""
    return json_reply(predictions.evaluate(service.cache.get(ref), upload, options))


def _is_small(upload: Upload) -> bool:
    """Whether to answer on the event loop. Only JSON will do: a short file may unpack to many rows."""
    return len(upload.data) <= SMALL_BODY_BYTES and upload.data.startswith((b"{", b"["))
