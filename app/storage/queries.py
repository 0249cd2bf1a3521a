"""Look-ups that datasets, models and searches share."""

from collections.abc import Sequence
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Select, func, or_, select
from sqlalchemy.orm import Session

from app.errors import ConflictError, NotFoundError
from app.storage.tables import DatasetRow, Record, SearchRow

AnyRecord = TypeVar("AnyRecord", bound=Record)
Named = TypeVar("Named", DatasetRow, SearchRow)


def newest_first(
    session: Session, table: type[AnyRecord], offset: int, limit: int, *conditions: ColumnElement[bool]
) -> tuple[Sequence[AnyRecord], int]:
    """A page of the matching rows, and how many match in all."""
    ids, total = page_of_ids(session, table, offset, limit, *conditions)
    return session.scalars(select(table).where(table.id.in_(ids)).order_by(*list_order(table))).all(), total


def page_of_ids(
    session: Session, table: type[Record], offset: int, limit: int, *conditions: ColumnElement[bool]
) -> tuple[Select[str], int]:
    """A query of its own, which an index answers without reading or joining the rows before the page."""
    total = session.execute(select(func.count()).select_from(table).where(*conditions)).scalar_one()
    return select(table.id).where(*conditions).order_by(*list_order(table)).offset(offset).limit(limit), total


def list_order(table: type[Record]) -> tuple[ColumnElement[Any], ...]:
    return table.created_at.desc(), table.id.desc()


def find_named(session: Session, table: type[Named], noun: str, key: str, *, only: bool = False) -> Named:
    """The row with this id, or the newest with this name. With `only`, a shared name is refused."""
    rows, total = newest_first(session, table, 0, 1, or_(table.id == key, table.name == key))
    if not rows:
        raise NotFoundError(
            f"{noun}_not_found", f"No {noun} has the id or name {key!r}; see GET /v1/{table.__tablename__}."
        )
    if only and total > 1:
        raise ConflictError("ambiguous_name", f"{total} {table.__tablename__} are named {key!r}. Use an id.")
    return rows[0]
