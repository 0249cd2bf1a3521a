"""The keys."""

from app.settings import Settings
from app.storage.database import Database


def prepare_access(settings: Settings, database: Database, host: str) -> None:
    """Runs once, before the server listens on `host`."""
