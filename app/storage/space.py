"""Running out of disk."""

import shutil
from pathlib import Path

from sqlalchemy import text
from sqlalchemy.orm import Session

from app.errors import UnavailableError

# SQLite needs room for its journal even to delete a row or to mark a job as failed.
RESERVE_BYTES = 2**20


def storage_full() -> UnavailableError:
    return UnavailableError(
        "storage_full",
        "The database's disk is full, so nothing was stored. Delete datasets or models, or make room on it.",
    )


def require_room(session: Session, file: Path, n_bytes: int) -> None:
    """Refuses to let a SQLite file take the last of its disk."""
    reusable = session.scalar(
        text("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size")
    )
    growth = n_bytes - reusable
    if growth > 0 and growth + RESERVE_BYTES > shutil.disk_usage(file.parent).free:
        raise storage_full()
