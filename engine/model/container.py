"""The bytes of a model file: a JSON header, little-endian arrays and a checksum. See docs/model-format.md."""

import json
import struct
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson

from engine.errors import InputError

FORMAT_VERSION = 1
MAGIC = b"NAMUTREE"
_PREAMBLE = struct.Struct("<8sII")  # magic, format version, header length
_CHECKSUM = struct.Struct("<I")
_WHOLE_TYPES = ("|u1", "<u2", "<u4")

Array = np.ndarray[Any, Any]


def pack(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    stored = {name: _narrowed(array.ravel()) for name, array in arrays.items()}
    listing = [[name, array.dtype.str, len(array)] for name, array in stored.items()]
    text = json.dumps({**header, "arrays": listing}, allow_nan=False, separators=(",", ":")).encode()
    if not _is_strict(json.loads(text)):
        message = "A name, level or label is broken Unicode or an integer beyond 64 bits. Replace it."
        raise InputError("not_storable", message)
    parts: list[Any] = [_PREAMBLE.pack(MAGIC, FORMAT_VERSION, len(text)), text, *stored.values()]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([*parts, _CHECKSUM.pack(checksum)])


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header, and each array as a read-only view of `data`."""
    require(len(data) > _PREAMBLE.size + _CHECKSUM.size and data[:8] == MAGIC, "it does not start as one")
    _, version, header_size = _PREAMBLE.unpack_from(data)
    if version > FORMAT_VERSION:
        message = f"The model has format version {version}; this Namu reads up to {FORMAT_VERSION}. Upgrade."
        raise InputError("newer_model_format", message)
    body = memoryview(data)[: -_CHECKSUM.size]
    require(_CHECKSUM.pack(zlib.crc32(body)) == data[len(body) :], "its checksum is wrong")

    position = _PREAMBLE.size + header_size
    header = orjson.loads(body[_PREAMBLE.size : position])
    orjson.dumps(header)  # it reads deeper nesting than it writes, and replies carry parts of the header
    arrays = {}
    for name, dtype, length in header["arrays"]:
        require(dtype in (*_WHOLE_TYPES, "<f8") and length >= 0, "an array has a bad type or length")
        arrays[name] = np.frombuffer(body, dtype, length, position)
        position += arrays[name].nbytes
    require(position == len(body), "its arrays do not fill it")
    return header, arrays


def require(condition: object, problem: str) -> None:
    if not condition:
        raise damaged(problem)


def damaged(problem: str) -> InputError:
    return InputError("invalid_model", f"This is not a sound Namu model file: {problem}.")


def _is_strict(header: Any) -> bool:
    """Python writes half a surrogate pair and any integer, which `unpack` would not give back."""
    try:
        return bool(orjson.loads(orjson.dumps(header)) == header)
    except TypeError:
        return False


def _narrowed(array: Array) -> Array:
    """The array in the smallest type that holds every entry exactly."""
    if array.min(initial=0) >= 0:
        largest = array.max(initial=0)
        for dtype in _WHOLE_TYPES:
            if largest <= np.iinfo(dtype).max:
                narrow = array.astype(dtype)
                return narrow if np.array_equal(narrow, array) else array.astype("<f8")
    return array.astype("<f8")
