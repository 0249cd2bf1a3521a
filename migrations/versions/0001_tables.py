"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "chunks",
        *_required(
            blob_id=sa.String,
            position=sa.BigInteger,
            n_chunks=sa.BigInteger,
            written_at=sa.Double,
            data=sa.LargeBinary,
        ),
        sa.PrimaryKeyConstraint("blob_id", "position", name="pk_chunks"),
    )
    _create_records(
        "datasets",
        *_required(name=sa.String, n_rows=sa.BigInteger, blob_id=sa.String),
        *_required(columns=sa.JSON, format=sa.JSON, warnings=sa.JSON),
        indexed=["name"],
    )
    _create_records(
        "jobs",
        *_required(task=sa.String, status=sa.String, progress=sa.Double, n_attempts=sa.BigInteger),
        *_optional(attempt_id=sa.String, leased_until=sa.Double, error=sa.JSON, result=sa.JSON),
        *_required(payload=sa.JSON),
        indexed=["status"],
    )
    op.create_table(
        "model_names",
        *_required(name=sa.String, last_version=sa.BigInteger, revision=sa.BigInteger),
        sa.PrimaryKeyConstraint("name", name="pk_model_names"),
    )
    _create_records(
        "models",
        *_required(name=sa.String, version=sa.BigInteger, job_id=sa.String),
        *_optional(blob_id=sa.String, metrics=sa.JSON, coefficients=sa.JSON),
        *_required(recipe=sa.JSON, warnings=sa.JSON),
        sa.UniqueConstraint("name", "version", name="uq_models_name_version"),
        sa.ForeignKeyConstraint(["name"], ["model_names.name"], name="fk_models_name"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_models_job_id"),
        indexed=["job_id"],
    )
    op.create_table(
        "aliases",
        *_required(name=sa.String, alias=sa.String, model_id=sa.String),
        sa.PrimaryKeyConstraint("name", "alias", name="pk_aliases"),
        sa.ForeignKeyConstraint(["name"], ["model_names.name"], name="fk_aliases_name"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_aliases_model_id", ondelete="CASCADE"),
        sa.Index("ix_aliases_model_id", "model_id"),
    )
    _create_records(
        "searches",
        *_required(name=sa.String, job_id=sa.String, strategy=sa.String, scoring=sa.String),
        *_required(n_candidates=sa.BigInteger),
        *_optional(model_id=sa.String, best_params=sa.JSON, best_score=sa.Double, results=sa.JSON),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_searches_job_id"),
        sa.ForeignKeyConstraint(
            ["model_id"], ["models.id"], name="fk_searches_model_id", ondelete="SET NULL"
        ),
        indexed=["name", "job_id", "model_id"],
    )
    op.create_table(
        "keys", *_required(role=sa.String, digest=sa.String), sa.PrimaryKeyConstraint("role", name="pk_keys")
    )


def _create_records(table: str, *parts: sa.schema.SchemaItem, indexed: list[str]) -> None:
    op.create_table(
        table,
        *_required(id=sa.String, created_at=sa.Double),
        *parts,
        sa.PrimaryKeyConstraint("id", name=f"pk_{table}"),
        sa.Index(f"ix_{table}_created_at_id", "created_at", "id"),
        *(sa.Index(f"ix_{table}_{column}", column) for column in indexed),
    )


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def _optional(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in types.items()]
