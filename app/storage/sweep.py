"""Removes what a crash, a cancelled job or a deletion left with no owner."""

from sqlalchemy import delete, func, select

from app.storage.blobs import delete_blob
from app.storage.clock import Now
from app.storage.database import Database
from app.storage.tables import ChunkRow, DatasetRow, JobRow, ModelRow, SearchRow

# Anything younger may belong to a request that is still on its way to publishing the owner.
GRACE_SECONDS = 3600.0


def sweep(database: Database, grace_seconds: float = GRACE_SECONDS) -> None:
    orphans = (
        select(ChunkRow.blob_id, func.min(ChunkRow.position))
        .where(
            ChunkRow.blob_id.not_in(select(DatasetRow.blob_id)),
            ChunkRow.blob_id.not_in(select(ModelRow.blob_id).where(ModelRow.blob_id.is_not(None))),
        )
        .group_by(ChunkRow.blob_id)
        .having(func.max(ChunkRow.written_at) < Now() - grace_seconds)
    )
    with database.writing() as session:
        first_chunks = session.execute(orphans).all()
        # Short of one chunk, a blob can never be published, so the rest can go at leisure.
        for blob_id, position in first_chunks:
            session.execute(delete(ChunkRow).filter_by(blob_id=blob_id, position=position))
        session.execute(
            delete(JobRow).where(
                JobRow.created_at < Now() - 2 * grace_seconds,  # a request may wait on one for an hour
                JobRow.id.not_in(select(ModelRow.job_id)),
                JobRow.id.not_in(select(SearchRow.job_id)),
            )
        )
    for blob_id, _ in first_chunks:
        delete_blob(database, blob_id)
