"""A model's life: queued under a new version, published, given aliases, deleted."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Row, exists, select
from sqlalchemy.orm import Session

from app.errors import ConflictError, NotFoundError
from app.jobs import service as jobs
from app.models.planning import Plan
from app.models.references import PRODUCTION, find_model, find_ready_model, is_fixed, mark_changed
from app.models.schemas import ModelReply
from app.schemas import Page, as_messages
from app.storage.blobs import delete_blob
from app.storage.database import Database
from app.storage.queries import list_order, page_of_ids
from app.storage.tables import AliasRow, JobRow, ModelNameRow, ModelRow, new_id
from engine.errors import InputError


def queue_model(session: Session, name: str | None, plan: Plan, task: str, **payload: Any) -> ModelRow:
    """Adds the next version of `name`, with the job that is to train it."""
    model_id = new_id()
    name = name or f"{plan.recipe.algorithm}-{model_id[:12]}"
    model = ModelRow(
        id=model_id,
        name=name,
        version=_next_version(session, name),
        job=jobs.enqueue(session, task, {"model_id": model_id, **payload}),
        recipe=plan.recipe.model_dump(),
        warnings=as_messages(plan.notices),
    )
    session.add(model)
    session.flush()
    return model


def start_training(database: Database, name: str | None, plan: Plan) -> ModelRow:
    with database.writing() as session:
        return queue_model(session, name, plan, "train")


def promote_if_first(session: Session, model: ModelRow) -> None:
    """Call as a version becomes ready. Beside an earlier one, it takes no traffic until it is promoted."""
    mark_changed(session, model.name)
    others = exists().where(
        ModelRow.name == model.name, ModelRow.id != model.id, ModelRow.blob_id.is_not(None)
    )
    if not session.scalar(select(others)):
        session.add(AliasRow(name=model.name, alias=PRODUCTION, model_id=model.id))


def get_model(database: Database, ref: str) -> ModelReply:
    with database.reading() as session:
        return _describe(find_model(session, ref))


def list_models(database: Database, name: str | None, offset: int, limit: int) -> Page[ModelReply]:
    """Reads plain rows: on a long page, the ORM's three objects a model would be most of the work."""
    conditions = [] if name is None else [ModelRow.name == name]
    with database.reading() as session:
        ids, total = page_of_ids(session, ModelRow, offset, limit, *conditions)
        models = select(ModelRow.__table__, JobRow.status, JobRow.progress, JobRow.error).join(JobRow)
        rows = session.execute(models.where(ModelRow.id.in_(ids)).order_by(*list_order(ModelRow))).all()
        aliases = defaultdict(list)
        for row in session.execute(select(AliasRow.__table__).where(AliasRow.model_id.in_(ids))):
            aliases[row.model_id].append(row.alias)
    return Page[ModelReply](items=[_reply(row, row, aliases[row.id]) for row in rows], total=total)


def cancel_model(database: Database, ref: str) -> ModelReply:
    with database.writing() as session:
        model = find_model(session, ref)
        jobs.cancel(session, model.job_id)
        return _describe(model)


def delete_model(database: Database, ref: str, *, force: bool = False) -> None:
    with database.writing() as session:
        model = find_model(session, ref)
        version = f"{model.name}:{model.version}"
        if not is_fixed(ref):
            raise InputError("version_required", f"Delete by id or by version; {ref!r} is now {version!r}.")
        mark_changed(session, model.name)
        if model.aliases and not force:
            raise ConflictError(
                "alias_in_use",
                f"The alias {model.aliases[0].alias!r} points to {version}. Move it, or add force=true.",
            )
        jobs.cancel(session, model.job_id)
        session.delete(model)
    if model.blob_id:
        delete_blob(database, model.blob_id)


def set_alias(database: Database, ref: str, alias: str) -> ModelReply:
    with database.writing() as session:
        model = find_ready_model(session, ref)
        mark_changed(session, model.name)
        session.merge(AliasRow(name=model.name, alias=alias, model_id=model.id))
        session.flush()
        session.refresh(model)
        return _describe(model)


def remove_alias(database: Database, ref: str, alias: str) -> None:
    with database.writing() as session:
        model = find_model(session, ref)
        mark_changed(session, model.name)
        row = session.get(AliasRow, (model.name, alias))
        if row is None or row.model_id != model.id:
            raise NotFoundError("alias_not_found", f"{model.name}:{model.version} has no alias {alias!r}.")
        session.delete(row)


def _next_version(session: Session, name: str) -> int:
    row = session.get(ModelNameRow, name) or ModelNameRow(name=name, last_version=0)
    row.last_version += 1
    session.add(row)
    session.flush()
    return row.last_version


def _describe(model: ModelRow) -> ModelReply:
    return _reply(model, model.job, [row.alias for row in model.aliases])


def _reply(model: ModelRow | Row[Any], job: JobRow | Row[Any], aliases: list[str]) -> ModelReply:
    return ModelReply(
        id=model.id,
        name=model.name,
        version=model.version,
        aliases=sorted(aliases),
        created_at=datetime.fromtimestamp(model.created_at, UTC),
        metrics=model.metrics,
        coefficients=model.coefficients,
        warnings=model.warnings,
        **jobs.state_of(job),
        **model.recipe,
    )
