"""A model's SQL. A large one is written in a process of its own, lest predictions wait for the GIL."""

from contextlib import closing
from multiprocessing.connection import Connection

from app.errors import ServiceError
from app.jobs.process import WorkerDiedError, WorkerProcess
from app.settings import Settings, process_settings
from engine.errors import InputError
from engine.export.sql import to_sql
from engine.model.format import dumps, loads
from engine.model.model import Linear, Model

_NODES_WORTH_A_PROCESS = 100_000


def sql_file(model: Model) -> bytes:
    if isinstance(model.body, Linear) or len(model.body.n_children) < _NODES_WORTH_A_PROCESS:
        return to_sql(model).encode()
    with closing(WorkerProcess(f"{__name__}:{write_sql.__name__}", process_settings())) as process:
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
