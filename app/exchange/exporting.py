"""A ready model as a file to download."""

import threading
from dataclasses import replace
from typing import NamedTuple

from app.exchange.schemas import Format, Provenance
from app.models.references import find_ready_model
from app.predictions.cache import ServedModel
from app.storage.database import Database
from engine.model.format import dumps


class FileType(NamedTuple):
    suffix: str
    media_type: str


FILE_TYPES: dict[Format, FileType] = {
    "namu": FileType("namu", "application/octet-stream"),
}

# Exports take turns, so that a crowd of them costs predictions no more time or memory than one.
_turn = threading.Lock()


def export_model(database: Database, served: ServedModel, format: Format) -> bytes:
    with database.reading() as session:
        recipe = find_ready_model(session, str(served.identity["id"])).recipe
    provenance = Provenance.model_validate(recipe).model_dump(mode="json")
    with _turn:
        return dumps(replace(served.model, metadata=served.model.metadata | provenance))
