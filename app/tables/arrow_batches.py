"""An Arrow file's record batches, each measured before it is unpacked. Polars offers neither.

Both of Arrow's formats are a run of messages: a length, a FlatBuffers table of that length, and a body.
"""

import io
import os
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

from app.tables.limits import BYTES_A_CELL, check_rows, check_unpacked

FILE_START = b"ARROW1\0\0"
MESSAGE_START = b"\xff\xff\xff\xff"
STREAM_END = MESSAGE_START + bytes(4)
_PIECE_BYTES = 1 << 20
_SCHEMA, _DICTIONARY, _RECORD_BATCH = 1, 2, 3


class _Table(NamedTuple):
    """A FlatBuffers table, whose fields go by their position in Arrow's schema files."""

    data: bytes
    at: int

    def number(self, index: int, form: str) -> int:
        at = self._field(index)
        return self._read(form, at) if at else 0

    def table(self, index: int) -> "_Table":
        at = self._field(index)
        return _Table(self.data, at + self._read("I", at))

    def has(self, index: int) -> bool:
        return bool(self._field(index))

    def structs(self, index: int, form: str) -> list[tuple[int, ...]]:
        if not self.has(index):
            return []
        start = self.table(index).at + 4
        end = start + self._read("I", start - 4) * struct.calcsize(f"<{form}")
        return list(struct.iter_unpack(f"<{form}", self.data[start:end]))

    def _field(self, index: int) -> int:
        offsets = self.at - self._read("i", self.at)
        slot = 4 + 2 * index
        offset = self._read("H", offsets + slot) if slot < self._read("H", offsets) else 0
        return offset and self.at + offset

    def _read(self, form: str, at: int) -> int:
        value: int = struct.unpack_from(f"<{form}", self.data, at)[0]
        return value


class _Message(NamedTuple):
    start: int
    end: int
    n_unpacked: int = 0
    n_rows: int = 0
    dictionary: int | None = None  # its id, if the message holds a column's levels


class ArrowBatches:
    """A damaged file raises ValueError, struct.error or OSError."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = file.seek(0, os.SEEK_END)
        self._messages: list[_Message] = []
        self.n_rows = self.n_bytes = 0
        for message in self._in_file() if self._bytes(0, 8) == FILE_START else self._in_stream():
            self._messages.append(message)
            self.n_rows += message.n_rows
            self.n_bytes += message.n_unpacked
            check_rows(self.n_rows)
            check_unpacked(self.n_bytes)

    def streams(self, n_bytes: int) -> Iterator[bytes]:
        """One or more whole streams, each of as many batches as unpack to `n_bytes`."""
        dictionaries: dict[int, _Message] = {}
        batches: list[_Message] = []

        def stream() -> bytes:
            joined = io.BytesIO(self.schema)
            joined.seek(0, os.SEEK_END)
            for each in (*dictionaries.values(), *batches):
                for start in range(each.start, each.end, _PIECE_BYTES):  # or a long one would be held twice
                    joined.write(self._bytes(start, min(start + _PIECE_BYTES, each.end)))
            joined.write(STREAM_END)
            return joined.getvalue()

        size = 0
        for message in self._messages:
            if batches and (size >= n_bytes or message.dictionary is not None):
                yield stream()
                batches, size = [], 0
            if message.dictionary is None:
                batches.append(message)
                size += message.n_unpacked
            else:
                dictionaries[message.dictionary] = message
        yield stream()

    def _in_stream(self) -> Iterator[_Message]:
        offset = self._message(0).end
        self.schema = self._bytes(0, offset)
        while offset < self._size and self._bytes(offset, offset + 8) != STREAM_END:
            yield (message := self._message(offset))
            offset = message.end

    def _in_file(self) -> Iterator[_Message]:
        end = self._size - 10
        footer = _root(self._bytes(end - int.from_bytes(self._bytes(end, end + 4), "little"), end))
        starts = [start for index in (2, 3) for start, _, _ in footer.structs(index, "qi4xq")]
        self.schema = _schema_message(footer)
        return map(self._message, starts)

    def _message(self, start: int) -> _Message:
        marker, length = struct.unpack("<4sI", self._bytes(start, start + 8))
        if marker != MESSAGE_START:
            raise ValueError("a message is out of place")
        body = start + 8 + length
        message = _root(self._bytes(start + 8, body))
        kind, n_packed = message.number(1, "B"), message.number(3, "Q")
        if kind not in (_DICTIONARY, _RECORD_BATCH):
            return _Message(start, body + n_packed, n_packed)
        header = message.table(2)
        batch = header if kind == _RECORD_BATCH else header.table(1)
        n_unpacked = n_packed
        if batch.has(3):  # compressed: each buffer starts with its full length, or with -1 if it has that
            for offset, size in batch.structs(2, "QQ"):
                prefix = self._bytes(body + offset, body + offset + min(size, 8))
                n_unpacked += max(int.from_bytes(prefix, "little", signed=True) - size, 0)
        n_values = sum(length for length, _ in batch.structs(1, "QQ"))  # a column of nulls has no buffer
        sized = _Message(start, body + n_packed, max(n_unpacked, n_values * BYTES_A_CELL))
        if kind == _RECORD_BATCH:
            return sized._replace(n_rows=batch.number(0, "Q"))
        return sized._replace(dictionary=header.number(0, "q"))

    def _bytes(self, start: int, end: int) -> bytes:
        if not 0 <= start <= end <= self._size:
            raise ValueError("a part lies beyond its end")
        self._file.seek(start)
        return self._file.read(end - start)


def _schema_message(footer: _Table) -> bytes:
    """The footer, under a message's table that points to its schema. Not every writer puts one at the top."""
    field_offsets = struct.pack("<5H2x", 10, 12, 8, 10, 4)
    version, to_schema = footer.number(0, "h"), 12 + footer.table(1).at
    table = struct.pack("<iIhB5x", len(field_offsets), to_schema, version, _SCHEMA)
    message = struct.pack("<I", 4 + len(field_offsets)) + field_offsets + table + footer.data
    message += bytes(-len(message) % 8)
    return MESSAGE_START + struct.pack("<I", len(message)) + message


def _root(data: bytes) -> _Table:
    return _Table(data, int.from_bytes(data[:4], "little"))
