"""Large byte strings, a chunk to a transaction so that no reader or writer waits long.

A blob is written before the row that owns it and deleted after, so a crash can leave only an orphan,
which the sweep removes.
"""

import io

from sqlalchemy import delete, insert, select

from app.errors import NotFoundError
from app.storage.database import Database
from app.storage.tables import ChunkRow, new_id

CHUNK_BYTES = 4 * 2**20


def write_blob(database: Database, data: bytes | memoryview) -> str:
    blob_id = new_id()
    starts = range(0, len(data), CHUNK_BYTES)
    for position, start in enumerate(starts):
        chunk = memoryview(data)[start : start + CHUNK_BYTES]
        with database.writing() as session:
            session.execute(
                insert(ChunkRow).values(blob_id=blob_id, position=position, n_chunks=len(starts), data=chunk)
            )
    return blob_id


def read_blob(database: Database, blob_id: str) -> bytes:
    buffer = io.BytesIO()
    position, n_chunks = 0, 1
    while position < n_chunks:
        query = select(ChunkRow.n_chunks, ChunkRow.data).filter_by(blob_id=blob_id, position=position)
        with database.reading() as session:
            chunk = session.execute(query).one_or_none()
        if chunk is None:
            raise NotFoundError("deleted", "The data was deleted while it was being read.")
        buffer.write(chunk.data)
        position, n_chunks = position + 1, chunk.n_chunks
    return buffer.getvalue()


def delete_blob(database: Database, blob_id: str) -> None:
    with database.reading() as session:
        positions = session.scalars(select(ChunkRow.position).filter_by(blob_id=blob_id)).all()
    for position in positions:
        with database.writing() as session:
            session.execute(delete(ChunkRow).filter_by(blob_id=blob_id, position=position))
