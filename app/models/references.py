"""What a `{ref}` means: an id, `name:3`, `name@alias`, or a bare name for the alias `production`."""

import re
from collections.abc import Mapping

from sqlalchemy import Select, func, select, update
from sqlalchemy.orm import Session

from app.errors import ConflictError, NotFoundError
from app.storage.database import Database
from app.storage.tables import ID_PATTERN, AliasRow, ModelNameRow, ModelRow

PRODUCTION = "production"
VERSIONED = re.compile(r"(?P<name>[^:@]+):(?P<version>[0-9]{1,15})")


def is_id(text: str) -> bool:
    return re.fullmatch(ID_PATTERN, text) is not None


def is_fixed(ref: str) -> bool:
    """Whether the reference can never come to mean another version."""
    return is_id(ref) or VERSIONED.fullmatch(ref) is not None


def find_model(session: Session, ref: str) -> ModelRow:
    model = session.scalar(_query(ref))
    if model is None:
        raise NotFoundError(
            "model_not_found",
            f"No model answers to {ref!r}. Use an id, name:version, name@alias, or the bare name of a model "
            f"that has a {PRODUCTION!r} alias; GET /v1/models lists them.",
        )
    return model


def find_ready_model(session: Session, ref: str) -> ModelRow:
    model = find_model(session, ref)
    if model.job.status != "ready":
        raise ConflictError(
            "model_not_ready",
            f"The status of model {model.name}:{model.version} is {model.job.status!r}, not 'ready'; "
            f"see GET /v1/models/{model.id}.",
        )
    return model


def mark_changed(session: Session, name: str) -> None:
    """Tells every process's cache that references under this name may mean something else now."""
    session.execute(update(ModelNameRow).filter_by(name=name).values(revision=ModelNameRow.revision + 1))


def catalogue_revision(database: Database) -> int:
    """Rises whenever a reference changes its meaning."""
    with database.reading() as session:
        return int(session.scalar(select(func.sum(ModelNameRow.revision))) or 0)


def still_meant(session: Session, ids: Mapping[str, str]) -> dict[str, str]:
    """Those of the references that mean the same version as before, given that all the versions exist."""
    rows = session.scalars(select(AliasRow).where(AliasRow.model_id.in_(set(ids.values()))))
    aliased = {(row.name, row.alias): row.model_id for row in rows}
    return {ref: id_ for ref, id_ in ids.items() if is_fixed(ref) or aliased.get(_name_and_alias(ref)) == id_}


def _name_and_alias(ref: str) -> tuple[str, str]:
    name, marked, alias = ref.partition("@")
    return name, alias if marked else PRODUCTION


def _query(ref: str) -> Select[ModelRow]:
    if is_id(ref):
        return select(ModelRow).filter_by(id=ref)
    if match := VERSIONED.fullmatch(ref):
        return select(ModelRow).filter_by(name=match["name"], version=int(match["version"]))
    name, alias = _name_and_alias(ref)
    aliased = select(AliasRow.model_id).filter_by(name=name, alias=alias)
    return select(ModelRow).filter_by(id=aliased.scalar_subquery())
