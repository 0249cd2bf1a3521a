"""The tables. Times are seconds since the epoch, by the database's clock."""

import uuid
from types import MappingProxyType
from typing import Any, ClassVar

from sqlalchemy import JSON, BigInteger, Double, ForeignKey, Index, MetaData, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from app.storage.clock import Now

ID_PATTERN = "[0-9a-f]{32}"


def new_id() -> str:
    return uuid.uuid4().hex


class Base(DeclarativeBase):
    # SQLite alters a table by copying it, and a migration can only refer to constraints that have names.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar = {dict[str, Any]: JSON, list[Any]: JSON, float: Double, int: BigInteger}


class Record(Base):
    __abstract__ = True
    __mapper_args__ = MappingProxyType({"eager_defaults": True})  # `created_at` comes back with the insert

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    created_at: Mapped[float] = mapped_column(default=Now())


class ChunkRow(Base):
    __tablename__ = "chunks"

    blob_id: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    n_chunks: Mapped[int]
    written_at: Mapped[float] = mapped_column(default=Now())
    data: Mapped[bytes]  # last, so that SQLite reaches the other columns without walking through it


class DatasetRow(Record):
    __tablename__ = "datasets"

    name: Mapped[str] = mapped_column(index=True)
    n_rows: Mapped[int]
    columns: Mapped[list[Any]]
    format: Mapped[dict[str, Any]]
    warnings: Mapped[list[Any]]
    blob_id: Mapped[str]


class JobRow(Record):
    __tablename__ = "jobs"

    task: Mapped[str]
    payload: Mapped[dict[str, Any]]
    status: Mapped[str] = mapped_column(default="queued", index=True)
    progress: Mapped[float] = mapped_column(default=0.0)
    n_attempts: Mapped[int] = mapped_column(default=0)
    attempt_id: Mapped[str | None]
    leased_until: Mapped[float | None]
    result: Mapped[dict[str, Any] | None]
    error: Mapped[dict[str, Any] | None]


class ModelNameRow(Base):
    """Outlives the versions of a name, so that no version number is given twice."""

    __tablename__ = "model_names"

    name: Mapped[str] = mapped_column(primary_key=True)
    last_version: Mapped[int]
    # Counts the times that a reference under this name changed its meaning; caches watch it.
    revision: Mapped[int] = mapped_column(default=0)


class AliasRow(Base):
    __tablename__ = "aliases"

    name: Mapped[str] = mapped_column(ForeignKey("model_names.name"), primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id", ondelete="CASCADE"), index=True)


class ModelRow(Record):
    __tablename__ = "models"
    __table_args__ = (UniqueConstraint("name", "version"),)

    name: Mapped[str] = mapped_column(ForeignKey("model_names.name"))
    version: Mapped[int]
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), index=True)
    recipe: Mapped[dict[str, Any]]
    metrics: Mapped[dict[str, Any] | None]
    coefficients: Mapped[list[Any] | None]
    warnings: Mapped[list[Any]]
    blob_id: Mapped[str | None]

    job: Mapped[JobRow] = relationship(lazy="joined")
    aliases: Mapped[list[AliasRow]] = relationship(lazy="selectin", viewonly=True, order_by=AliasRow.alias)


class SearchRow(Record):
    __tablename__ = "searches"

    name: Mapped[str] = mapped_column(index=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), index=True)
    model_id: Mapped[str | None] = mapped_column(ForeignKey("models.id", ondelete="SET NULL"), index=True)
    strategy: Mapped[str]
    scoring: Mapped[str]
    n_candidates: Mapped[int]
    best_params: Mapped[dict[str, Any] | None]
    best_score: Mapped[float | None]
    results: Mapped[list[Any] | None] = mapped_column(deferred=True)

    job: Mapped[JobRow] = relationship(lazy="joined")


class KeyRow(Base):
    """A key that the service made up. Only its hash is kept."""

    __tablename__ = "keys"

    role: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str]


# In the order of the lists, so that a late page is found without reading the rows before it.
for _record in Record.__subclasses__():
    Index(None, _record.created_at, _record.id)
