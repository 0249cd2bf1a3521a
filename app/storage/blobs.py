"""Large byte strings, a chunk to a transaction so that no reader or writer waits long.

A blob is written before the row that owns it and deleted after, so a crash can leave only an orphan,
which the sweep removes. Between the two it never changes.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, delete, event, func, insert, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import get_history

from app.errors import NotFoundError, UnavailableError
from app.storage.database import Database
from app.storage.space import require_room
from app.storage.tables import ChunkRow, DatasetRow, ModelRow, new_id

CHUNK_BYTES = 4 * 2**20
# Up to here, a commit of its own would take longer than the write.
_SHARES_A_COMMIT_BYTES = 2**20


def write_blob(database: Database, data: bytes | memoryview) -> str:
    blob_id = new_id()
    starts = range(0, len(data), CHUNK_BYTES)
    try:
        for position, start in enumerate(starts):
            write_chunk(
                database, blob_id, position, len(starts), memoryview(data)[start : start + CHUNK_BYTES]
            )
    except UnavailableError:  # the disk is full, and cannot wait for the sweep
        delete_blob(database, blob_id)
        raise
    return blob_id


@contextmanager
def writing_with_blob(database: Database, data: bytes) -> Iterator[tuple[Session, str]]:
    """The transaction that is to give the blob its owner, and the blob's id."""
    is_small = len(data) <= _SHARES_A_COMMIT_BYTES
    blob_id = new_id() if is_small else write_blob(database, data)
    with database.writing() as session:
        if is_small:
            _insert_chunk(database, session, blob_id, 0, 1, data)
        yield session, blob_id


def write_chunk(
    database: Database, blob_id: str, position: int, n_chunks: int, data: bytes | memoryview
) -> None:
    with database.writing_chunk() as session:
        _insert_chunk(database, session, blob_id, position, n_chunks, data)


def read_blob(database: Database, blob_id: str) -> bytes:
    buffer = io.BytesIO()
    for _, _, data in read_chunks(database, blob_id):
        buffer.write(data)
    return buffer.getvalue()


def read_chunks(database: Database, blob_id: str) -> Iterator[tuple[int, int, bytes]]:
    """Each chunk's position, how many there are, and its bytes."""
    position, n_chunks = 0, 1
    while position < n_chunks:
        query = select(ChunkRow.n_chunks, ChunkRow.data).filter_by(blob_id=blob_id, position=position)
        with database.reading() as session:
            chunk = session.execute(query).one_or_none()
        if chunk is None:
            raise NotFoundError("deleted", "The data was deleted while it was being read.")
        yield position, chunk.n_chunks, chunk.data
        position, n_chunks = position + 1, chunk.n_chunks


def delete_blob(database: Database, blob_id: str) -> None:
    """Its owner is gone by now, so a failure is not the caller's: the sweep takes what is left."""
    with suppress(OperationalError, UnavailableError):
        with database.reading() as session:
            positions = session.scalars(select(ChunkRow.position).filter_by(blob_id=blob_id)).all()
        for position in positions:
            with database.writing_chunk() as session:
                session.execute(delete(ChunkRow).filter_by(blob_id=blob_id, position=position))


def _insert_chunk(
    database: Database, session: Session, blob_id: str, position: int, n_chunks: int, data: bytes | memoryview
) -> None:
    if database.file:
        # For all the full chunks to come: the file would not shrink again after a write that was doomed.
        require_room(session, database.file, len(data) * max(1, n_chunks - position - 1))
    session.execute(insert(ChunkRow).values(blob_id=blob_id, position=position, n_chunks=n_chunks, data=data))


@event.listens_for(DatasetRow, "before_insert")
@event.listens_for(ModelRow, "before_insert")
@event.listens_for(ModelRow, "before_update")
def _require_whole_blob(_mapper: object, connection: Connection, owner: DatasetRow | ModelRow) -> None:
    """A process that was suspended for long may come to publish a blob that the sweep has since taken."""
    if owner.blob_id is None or not get_history(owner, "blob_id").added:
        return
    is_whole = select(func.count() == func.max(ChunkRow.n_chunks)).where(ChunkRow.blob_id == owner.blob_id)
    if not connection.scalar(is_whole):
        raise UnavailableError("storing_stalled", "Storing stalled for too long, and was undone. Try again.")
