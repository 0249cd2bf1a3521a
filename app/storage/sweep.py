"""Removes what a crash, a cancelled job or a deletion left with no owner."""

import time

from sqlalchemy import delete, func, select

from app.storage.blobs import delete_blob
from app.storage.database import Database
from app.storage.tables import ChunkRow, DatasetRow, JobRow, ModelRow, SearchRow

# Anything younger may belong to a request that is still on its way to publishing the owner.
GRACE_SECONDS = 3600.0


def sweep(database: Database, grace_seconds: float = GRACE_SECONDS) -> None:
    cutoff = time.time() - grace_seconds
    orphans = (
        select(ChunkRow.blob_id)
        .where(
            ChunkRow.blob_id.not_in(select(DatasetRow.blob_id)),
            ChunkRow.blob_id.not_in(select(ModelRow.blob_id).where(ModelRow.blob_id.is_not(None))),
        )
        .group_by(ChunkRow.blob_id)
        .having(func.max(ChunkRow.written_at) < cutoff)
    )
    with database.writing() as session:
        blob_ids = session.scalars(orphans).all()
        session.execute(
            delete(JobRow).where(
                JobRow.created_at < cutoff,
                JobRow.id.not_in(select(ModelRow.job_id)),
                JobRow.id.not_in(select(SearchRow.job_id)),
            )
        )
    for blob_id in blob_ids:
        delete_blob(database, blob_id)
