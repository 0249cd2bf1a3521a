"""A ready model as a file to download."""

from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from multiprocessing.connection import Connection
from typing import NamedTuple

from app.errors import ServiceError
from app.exchange.schemas import Format, Provenance
from app.jobs.process import WorkerDiedError, WorkerProcess
from app.models.references import find_ready_model
from app.predictions.cache import ServedModel
from app.settings import Settings
from app.storage.database import Database
from engine.errors import InputError
from engine.export.python import to_python
from engine.export.sql import to_sql
from engine.model.format import dumps, loads
from engine.model.model import Linear, Model

_NODES_WORTH_A_PROCESS = 100_000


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
    return _to_sql(served.model) if format == "sql" else to_python(served.model).encode()


def _with_provenance(database: Database, served: ServedModel) -> Model:
    with database.reading() as session:
        recipe = find_ready_model(session, str(served.identity["id"])).recipe
    provenance = Provenance.model_validate(recipe).model_dump(mode="json")
    return replace(served.model, metadata=served.model.metadata | provenance)


def _to_sql(model: Model) -> bytes:
    """SQL is written a node at a time in Python, which in the server would keep predictions waiting."""
    if isinstance(model.body, Linear) or len(model.body.n_children) < _NODES_WORTH_A_PROCESS:
        return to_sql(model).encode()
    with closing(WorkerProcess(f"{__name__}:{write_sql.__name__}", Settings())) as process:
        try:
            process.send(dumps(model))
            reply: object = process.receive(None)
        except WorkerDiedError as death:
            raise ServiceError("export_failed", f"The SQL could not be written ({death}).") from None
    if not isinstance(reply, bytes):
        raise InputError("not_exportable", str(reply))
    return reply


def write_sql(pipe: Connection, _: Settings) -> None:
    """The main function of a process that answers one model with its SQL, or with why it has none."""
    try:
        pipe.send(to_sql(loads(pipe.recv())).encode())
    except InputError as refusal:
        pipe.send(refusal.message)


def _to_onnx(model: Model) -> bytes:
    if find_spec("onnx") is None:
        raise InputError(
            "extra_not_installed",
            "This server lacks the `onnx` package. Install Namu with its extra, as in pip install '.[onnx]'.",
        )
    from engine.export.onnx import to_onnx

    return to_onnx(model)
