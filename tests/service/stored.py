"""Reaching into a database, past the service."""

from sqlalchemy import select

from app.storage.tables import DatasetRow


def stored(database, column):
    with database.reading() as session:
        return set(session.scalars(select(column)))


def add_dataset(database, blob_id, name="d"):
    with database.writing() as session:
        session.add(DatasetRow(name=name, n_rows=1, columns=[], format={}, warnings=[], blob_id=blob_id))
