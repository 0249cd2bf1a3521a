"""The options that settle what a file leaves in doubt."""

import codecs
from typing import cast, get_args

from pydantic import BaseModel, ConfigDict, Field, field_validator

from app.tables.table import DecimalMark
from engine.data.columns import ColumnType

_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|", "space": " "}


class ReadOptions(BaseModel):
    """How to read a table. An ordinary file needs none of these."""

    model_config = ConfigDict(extra="forbid")

    header: bool | None = Field(default=None, description="Whether the table's first row names its columns.")
    header_rows: int | None = Field(default=None, ge=1, le=20, description="Rows that the header takes.")
    skip_rows: int | None = Field(default=None, ge=0, description="Lines above the table, empty ones too.")
    skip_footer: int | None = Field(
        default=None, ge=0, description="Rows of totals or notes below the table, not counting empty ones."
    )
    fill_short_rows: bool = Field(default=False, description="Read the cells a short row lacks as missing.")
    delimiter: str | None = Field(
        default=None, description="One character, or `comma`, `semicolon`, `tab`, `bar` or `space`."
    )
    decimal: DecimalMark | None = Field(default=None, description="The decimal mark.")
    encoding: str | None = Field(default=None, description="The text encoding, such as `cp949`.")
    sheet: str | None = Field(default=None, description="A workbook's sheet: its name, or its number from 1.")
    day_first: bool | None = Field(default=None, description="Whether 01/02/2024 is the first of February.")
    missing: list[str] = Field(
        default=[], description="A further marker of a missing value, in every column. Repeat for several."
    )
    type: list[str] = Field(
        default=[],
        description="`COLUMN:TYPE`, with number, category, boolean or datetime. Repeat for several.",
    )

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter is None:
            return None
        delimiter = _DELIMITER_NAMES.get(delimiter.lower(), delimiter)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter.isalnum() or delimiter in '"\r\n\0':
            raise ValueError("give one ASCII punctuation mark, or comma, semicolon, tab, bar or space")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _text_encoding(cls, encoding: str | None) -> str | None:
        if encoding is None:
            return None
        try:
            "a".encode(encoding)  # unlike a look-up, this turns down codecs such as zlib
        except (LookupError, ValueError):
            raise ValueError("give a text encoding such as utf-8, utf-16, cp949 or cp1252") from None
        return codecs.lookup(encoding).name

    @field_validator("type")
    @classmethod
    def _column_and_type(cls, entries: list[str]) -> list[str]:
        for entry in entries:
            name, _, column_type = entry.rpartition(":")
            if not name or column_type not in get_args(ColumnType):
                raise ValueError(f"write {entry!r} as COLUMN:TYPE, with {', '.join(get_args(ColumnType))}")
        return entries

    @property
    def changes_reading(self) -> bool:
        """Whether any of the options above is given."""
        return any(getattr(self, name) != field.default for name, field in ReadOptions.model_fields.items())

    def column_types(self) -> dict[str, ColumnType]:
        """The `type` entries, by the column name as the caller wrote it."""
        entries = (entry.rpartition(":") for entry in self.type)
        return {name: cast(ColumnType, column_type) for name, _, column_type in entries}
