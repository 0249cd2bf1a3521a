"""What goes into the reader and what comes out."""

from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel, Field, StrictBool

from engine.data.columns import ColumnType
from engine.errors import Notice

FileFormat = Literal["csv", "xlsx", "parquet", "arrow", "json", "jsonl"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["day_first", "month_first"]
Ids = pl.Series | list[Any]  # as the file stores them; from JSON, its own values


@dataclass(frozen=True)
class Upload:
    """A file as it arrived. Its format is told from `data`, since content types and file names lie."""

    data: bytes = field(repr=False)
    content_type: str | None = None
    filename: str | None = None


class ColumnFormat(BaseModel):
    """What a column means and how the file spelled it."""

    name: str
    type: ColumnType
    decimal: DecimalMark | None = Field(default=None, description="The decimal mark of its numbers.")
    thousands: bool = Field(default=False, description="Whether its numbers had thousands separators.")
    unit: str | None = Field(default=None, description="The sign or unit written beside its numbers.")
    date_order: DateOrder | None = Field(default=None, description="How dates such as 01/02/2024 are read.")
    # Strict, or the labels "No" and "Yes" would come back from storage as booleans.
    labels: tuple[StrictBool, StrictBool] | tuple[str, str] | None = Field(
        default=None, description="A boolean's false and true values, as the file wrote them."
    )


class TableFormat(BaseModel):
    """How a file was read. A model keeps it, so that later files are read alike."""

    format: FileFormat
    encoding: str | None = None
    delimiter: str | None = Field(default=None, description="None unless text with several columns.")
    decimal: DecimalMark = Field(default=".", description="The decimal mark of most columns.")
    sheet: str | None = None
    header: bool = Field(default=True, description="Whether the file named its columns.")
    header_rows: int = Field(default=1, description="Rows that the header took.")
    skip_rows: int = Field(default=0, description="Lines above the table.")
    skip_footer: int = Field(default=0, description="Rows of totals or notes below the table.")
    missing: list[str] = Field(default=[], description="The caller's extra markers of a missing value.")
    columns: list[ColumnFormat] = []


@dataclass(frozen=True)
class Table:
    """Typed columns: Float64 or Int64 (finite, or null), String, Boolean, or naive Datetime("us")."""

    frame: pl.DataFrame
    format: TableFormat
    warnings: list[Notice]
    ids: Ids | None = None
