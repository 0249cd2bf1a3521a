"""A ready model as a file to download."""

from dataclasses import replace
from importlib.util import find_spec
from typing import NamedTuple

from app.exchange.schemas import Format, Provenance
from app.exchange.sql_file import sql_file
from app.models.references import find_ready_model
from app.predictions.cache import ServedModel
from app.storage.database import Database
from engine.errors import InputError
from engine.export.python import to_python
from engine.model.format import dumps
from engine.model.model import Model


class FileType(NamedTuple):
    suffix: str
    media_type: str


FILE_TYPES: dict[Format, FileType] = {
    "namu": FileType("namu", "application/octet-stream"),
    "onnx": FileType("onnx", "application/octet-stream"),
    "sql": FileType("sql", "text/plain"),
    "python": FileType("py", "text/plain"),
}


def export_model(database: Database, served: ServedModel, format: Format) -> bytes:
    if format == "namu":
        return dumps(_with_provenance(database, served))
    if format == "onnx":
        return _to_onnx(served.model)
    return sql_file(served.model) if format == "sql" else to_python(served.model).encode()


def _with_provenance(database: Database, served: ServedModel) -> Model:
    with database.reading() as session:
        recipe = find_ready_model(session, str(served.identity["id"])).recipe
    provenance = Provenance.model_validate(recipe).model_dump(mode="json")
    return replace(served.model, metadata=served.model.metadata | provenance)


def _to_onnx(model: Model) -> bytes:
    if find_spec("onnx") is None:
        raise InputError(
            "extra_not_installed",
            "This server lacks the `onnx` package. Install Namu with its extra, as in pip install '.[onnx]'.",
        )
    from engine.export.onnx import to_onnx

    return to_onnx(model)
