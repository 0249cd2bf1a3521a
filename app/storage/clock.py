"""The database's clock: the only one that all the machines agree on."""

from sqlalchemy import Double
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement


class Now(FunctionElement[float]):
    """Seconds since the epoch, in SQL."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _on_sqlite(*_: object, **__: object) -> str:
    return "clock()"  # each connection defines it


@compiles(Now, "postgresql")
def _on_postgres(*_: object, **__: object) -> str:
    # now() is when the transaction began, which may be long before it had its turn.
    return "date_part('epoch', clock_timestamp())"
