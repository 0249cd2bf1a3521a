"""How large a Parquet file is once unpacked, from the headers of its pages. Polars does not tell.

The footer and the headers are Thrift structs in the compact protocol, read here as dicts by field number.
"""

import os
from typing import IO, Any

from app.tables.limits import BYTES_A_CELL, check_columns, check_rows, check_unpacked

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET = range(1, 11)
_STRUCT = 12


def measure_parquet(file: IO[bytes]) -> int:
    """The bytes that it unpacks to. A damaged file raises ValueError, LookupError or the like."""
    end = file.seek(-8, os.SEEK_END)
    file.seek(end - int.from_bytes(file.read(4), "little"))
    footer = _struct(file)
    row_groups = footer[4]
    check_rows(max(footer[3], sum(group[3] for group in row_groups)))
    n_bytes, unread = 0, end
    for group in row_groups:
        check_columns(len(group[1]))
        for chunk in (column[3] for column in group[1]):
            n_packed, first_page, dictionary_page = chunk[7], chunk[9], chunk.get(11)
            if not 0 <= n_packed <= unread:
                raise ValueError("its columns overlap")
            unread -= n_packed
            n_bytes += _pages_size(file, dictionary_page or first_page, n_packed)
            check_unpacked(n_bytes)
    return n_bytes


def _pages_size(file: IO[bytes], start: int, n_packed: int) -> int:
    n_bytes, offset = 0, start
    while offset < start + n_packed:
        file.seek(offset)
        header = _struct(file)
        n_values = (header.get(5) or header.get(8) or {1: 0})[1]  # a data page, of either version
        n_bytes += max(header[2], n_values * BYTES_A_CELL, 0)
        offset = file.tell() + max(header[3], 0)
    return n_bytes


def _struct(file: IO[bytes]) -> dict[int, Any]:
    fields, number = {}, 0
    while header := file.read(1)[0]:
        step, kind = divmod(header, 16)
        number = number + step if step else _value(file, _I16)
        fields[number] = kind == _TRUE if kind in (_TRUE, _FALSE) else _value(file, kind)
    return fields


def _value(file: IO[bytes], kind: int) -> Any:
    if kind in (_I16, _I32, _I64):
        zigzag = _varint(file)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == _STRUCT:
        return _struct(file)
    if kind in (_LIST, _SET):
        size, kind = divmod(file.read(1)[0], 16)
        return [_value(file, kind) for _ in range(_varint(file) if size == 15 else size)]
    if kind == _BINARY:
        return file.seek(_varint(file), os.SEEK_CUR)
    if kind in (_TRUE, _FALSE, _BYTE, _DOUBLE):
        return file.read(8 if kind == _DOUBLE else 1)[0]
    raise ValueError("its footer is not Parquet's")


def _varint(file: IO[bytes]) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError("a number in its footer has no end")
