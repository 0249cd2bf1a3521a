"""What a request carries: JSON, a file, rows or a frame."""

import io
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

from app.client.cells import json_cell, plain
from app.client.errors import InvalidInputError

if TYPE_CHECKING:
    import pandas
    import polars

PathLike: TypeAlias = str | os.PathLike[str]
File: TypeAlias = PathLike | BinaryIO
Rows: TypeAlias = Sequence[Mapping[Any, Any]]
Table: TypeAlias = "File | Rows | pandas.DataFrame | polars.DataFrame"

PIECE_BYTES = 1 << 20


class Body:
    """Bytes that are sent a piece at a time, and from their start again on a retry."""

    def __init__(self, file: BinaryIO, media_type: str = "application/octet-stream") -> None:
        self._file = file
        self.on_progress: Callable[[float | None], None] = lambda _: None
        self.headers = {"Content-Type": media_type}
        self.is_repeatable = file.seekable()
        self._start = self._size = 0
        if self.is_repeatable:
            self._start = file.tell()
            self._size = file.seek(0, os.SEEK_END) - self._start
            self.headers["Content-Length"] = str(self._size)

    def __iter__(self) -> Iterator[bytes]:
        if self.is_repeatable:
            self._file.seek(self._start)
        sent = 0
        while piece := self._file.read(PIECE_BYTES):
            sent += len(piece)
            if self.is_repeatable and sent > self._size:
                break
            yield piece
            self.on_progress(sent / self._size if self._size else None)
        if self.is_repeatable and sent != self._size:
            raise InvalidInputError("file_changed", "The file changed while it was being sent. Try again.")
        self.on_progress(None)  # how long the service takes to read it is not known


def json_body(document: object) -> Body:
    try:
        text = json.dumps(document, allow_nan=False, default=_as_json)
    except (TypeError, ValueError) as error:
        raise InvalidInputError("invalid_request", f"The request cannot be sent as JSON: {error}.") from None
    return Body(io.BytesIO(text.encode()), "application/json")


@contextmanager
def table_body(table: Table) -> Iterator[Body]:
    given: Any = table
    if isinstance(table, str | os.PathLike):
        with as_path(table).open("rb") as file:
            yield Body(file)
    elif is_frame(table):
        from app.client.frames import as_parquet

        yield Body(as_parquet(table))
    elif hasattr(table, "read") and not isinstance(table, io.TextIOBase):
        yield Body(given)
    elif isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table):
        yield json_body([{str(name): json_cell(cell) for name, cell in row.items()} for row in table])
    else:
        raise InvalidInputError(
            "not_a_table",
            "A table is a path, a file opened in binary mode, a pandas or Polars DataFrame, or a list with "
            f"a dict for each row; this {type(table).__name__} is none of them.",
        )


def as_path(path: PathLike) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on a name such as ~old.csv)


def is_frame(table: object) -> bool:
    """Told by the class's name, so that neither library is imported to ask."""
    return any(
        kind.__name__ == "DataFrame" and kind.__module__.partition(".")[0] in ("pandas", "polars")
        for kind in type(table).__mro__
    )


def name_of(table: Table) -> str | None:
    """A file's name without its ending."""
    if not isinstance(table, str | os.PathLike):
        return None
    return "".join(filter(str.isprintable, Path(table).stem)) or None


def _as_json(value: Any) -> object:
    """Lets a request hold NumPy's numbers and arrays, a range, or a frame's `columns`."""
    if (converted := plain(value)) is not value:
        return converted
    return dict(value) if isinstance(value, Mapping) else list(value)
