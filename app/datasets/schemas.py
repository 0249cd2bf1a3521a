"""Datasets on the wire."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from app.schemas import Key, Message
from app.tables import ColumnProfile, ReadOptions, TableFormat


class UploadOptions(ReadOptions):
    name: Key | None = Field(
        default=None, description="By default the file's name.", json_schema_extra={"example": "iris"}
    )


class Dataset(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str
    created_at: datetime
    n_rows: int
    columns: list[ColumnProfile]
    format: TableFormat
    warnings: list[Message]
