"""/v1/models/{ref}/predict and /evaluate"""

import os
from contextlib import ExitStack
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any

from fastapi import HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from app.http.dependencies import ModelRef, Service
from app.http.examples import LABELLED_ROWS, UNLABELLED_ROWS
from app.http.routing import json_reply, strict_router
from app.http.uploads import SpooledUpload, TableUpload, spooled_upload, table_body
from app.predictions import service as predictions
from app.predictions.cache import ServedModel
from app.predictions.negotiation import MEDIA_TYPES, describing_headers, preferred_format
from app.predictions.replies import HELD_BYTES, ReplyFormat
from app.predictions.schemas import EvaluateOptions, Evaluation, Predictions, ScoringOptions

router = strict_router("/v1/models/{ref}", "predictions")

_ANSWERS: dict[str, Any] = {
    "description": "An answer for each row, in the format that `Accept` names. A table has the id column, "
    "`prediction`, `probability_CLASS` for each class, and `interval_low` and `interval_high`.",
    "content": {
        media_type: {"schema": {"type": "string"} | ({} if form == "csv" else {"format": "binary"})}
        for form, media_type in MEDIA_TYPES.items()
        if form != "json"
    },
    "headers": {
        f"Namu-{field.title()}": {
            "description": f"Beside a table: the JSON reply's `{field}`.",
            "schema": {"type": "string"},
        }
        for field in ("model", "warnings")
    },
}


@router.post(
    "/predict",
    response_model=Predictions,
    responses={200: _ANSWERS},
    openapi_extra=table_body(UNLABELLED_ROWS),
)
async def predict(
    service: Service, ref: ModelRef, options: Annotated[ScoringOptions, Query()], request: Request
) -> Response:
    """Columns bind by name. Extra columns are passed over and unseen levels answered, each with a warning."""
    form = preferred_format(",".join(request.headers.getlist("accept")))
    if form is None:
        raise HTTPException(406, f"Accept may name {', '.join(MEDIA_TYPES.values())}")
    served = service.cache.peek(ref) or await run_in_threadpool(service.cache.get, ref)
    async with spooled_upload(request) as upload:
        return await run_in_threadpool(_scored, served, upload, options, form)


@router.post("/evaluate", response_model=Evaluation, openapi_extra=table_body(LABELLED_ROWS))
def evaluate(
    service: Service, ref: ModelRef, options: Annotated[EvaluateOptions, Query()], upload: TableUpload
) -> Response:
    """The model's metrics on a table that has its target column too."""
    return json_reply(predictions.evaluate(service.cache.get(ref), upload, options))


def _scored(
    served: ServedModel, upload: SpooledUpload, options: ScoringOptions, form: ReplyFormat
) -> Response:
    """The reply is whole before any of it is sent, so that a bad last row is still a refusal."""
    with ExitStack() as stack:
        reply = stack.enter_context(SpooledTemporaryFile(HELD_BYTES))
        notices = predictions.score(served, upload.file, upload.content_type, options, form, reply)
        length = reply.seek(0, os.SEEK_END)
        headers = {"Content-Length": str(length)}
        headers |= {} if form == "json" else describing_headers(served, notices)
        reply.seek(0)
        if length <= HELD_BYTES:
            return Response(reply.read(), 200, headers, MEDIA_TYPES[form])
        return _FileReply(reply, stack.pop_all(), headers, MEDIA_TYPES[form])


class _FileReply(StreamingResponse):
    """Closes its file even if the caller hangs up."""

    def __init__(self, file: IO[bytes], closing: ExitStack, headers: dict[str, str], media_type: str) -> None:
        super().__init__(iter(partial(file.read, HELD_BYTES), b""), 200, headers, media_type)
        self._closing = closing

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._closing:
            await super().__call__(scope, receive, send)
