"""Tensors as raw bytes: little-endian and row by row, with each BYTES element after its 4-byte length."""

import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from app.predictions.binding import Cells
from app.protocols.schemas import Datatype
from engine.errors import InputError, quoted
from engine.explain.spelling import counted

_DTYPES = {
    "BOOL": "u1",
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}
_LENGTH = struct.Struct("<I")


def unpack(raw: memoryview, datatype: Datatype, count: int, name: str) -> Cells:
    """Exactly `count` elements. Only the bytes that are there decide what memory is taken."""
    if datatype == "BYTES":
        return _unpack_text(raw, count, name)
    dtype = np.dtype(_DTYPES[datatype])
    if len(raw) != count * dtype.itemsize:
        needed = f"{counted(count, 'value')} of {datatype}, or {counted(count * dtype.itemsize, 'byte')}"
        raise bad_tensor(name, f"has {counted(len(raw), 'byte')}, but its shape needs {needed}")
    values = np.frombuffer(raw, dtype)
    if dtype.kind == "f":
        with np.errstate(invalid="ignore"):  # a signalling NaN is a missing value like any other
            return values.astype(np.float64) * 1.0
    return values != 0 if datatype == "BOOL" else values


def pack(values: Any, datatype: Datatype) -> bytes:
    return _pack_text(values) if datatype == "BYTES" else np.asarray(values, _DTYPES[datatype]).tobytes()


def bad_tensor(name: str, problem: str) -> InputError:
    return InputError("invalid_tensor", f"Input {quoted(name)} {problem}.")


def _unpack_text(raw: memoryview, count: int, name: str) -> list[str]:
    texts: list[str] = []
    end, size = 0, len(raw)
    while len(texts) < count:
        start = end + _LENGTH.size
        if start > size or (end := start + _LENGTH.unpack_from(raw, end)[0]) > size:
            raise bad_tensor(
                name, f"ends before value {len(texts) + 1:,} of the {count:,} that its shape needs"
            )
        try:
            texts.append(str(raw[start:end], "utf-8"))
        except UnicodeDecodeError as error:
            raise bad_tensor(name, f"is not UTF-8 at value {len(texts) + 1:,}. Send text in UTF-8") from error
    if end != size:
        raise bad_tensor(name, f"has more than the {counted(count, 'value')} that its shape needs")
    return texts


def _pack_text(texts: Iterable[str]) -> bytes:
    return b"".join(_LENGTH.pack(len(encoded)) + encoded for encoded in map(str.encode, texts))
