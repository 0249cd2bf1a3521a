"""What PostgreSQL needs to behave as SQLite does, among machines that may vanish at any moment."""

from typing import Any

from sqlalchemy import URL, Connection, Engine, event

ENGINE_OPTIONS: dict[str, Any] = {"isolation_level": "REPEATABLE READ", "pool_pre_ping": True}
# A writer must see what was committed while it waited for its turn.
WRITER_OPTIONS: dict[str, Any] = {"isolation_level": "READ COMMITTED"}

# Left to itself, the system takes from minutes to hours to give up on a peer that has gone silent.
_CONNECTION_DEFAULTS = {
    "application_name": "namu",
    "client_encoding": "utf8",
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}
_WRITERS_LOCK = int.from_bytes(b"namu")
# Writes are brief, so one lock for them all costs little and leaves no race between them to reason about.
# The server takes it back from a holder that has frozen, before those who wait for it give up.
_TAKE_TURN = (
    "SELECT set_config('idle_in_transaction_session_timeout', '20s', true),"
    f" set_config('lock_timeout', '30s', true), pg_advisory_xact_lock({_WRITERS_LOCK})"
)
_DISK_FULL = "53100"


def completed(url: URL) -> URL:
    return url.set(drivername="postgresql+psycopg", query={**_CONNECTION_DEFAULTS, **url.query})


def prepare(engine: Engine) -> None:
    event.listen(engine, "begin", _begin)


def is_full(error: BaseException | None) -> bool:
    return getattr(error, "sqlstate", None) == _DISK_FULL


def _begin(connection: Connection) -> None:
    options = connection.get_execution_options()
    if options.get("writes") and options.get("takes_turn", True):
        connection.exec_driver_sql(_TAKE_TURN)
