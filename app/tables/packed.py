"""Unpacking gzip and zlib data, within the limit."""

import io
import zlib
from collections.abc import Iterator
from typing import IO

from app.tables.limits import check_unpacked
from engine.errors import InputError

GZIP = b"\x1f\x8b"
_EITHER_HEADER = 32 + zlib.MAX_WBITS
_READ_BYTES = 1 << 14
_PIECE_BYTES = 1 << 20
# A small file is unpacked once. Past this, the rest is first measured, so that a bomb fills nothing.
_UNMEASURED_BYTES = 1 << 24


def unpack(source: IO[bytes], target: IO[bytes]) -> None:
    """Leaves `target` at its start."""
    for piece in _pieces(source):
        target.write(piece)
        if target.tell() > _UNMEASURED_BYTES:
            for _ in _pieces(source):
                pass
            target.seek(0)
            target.writelines(_pieces(source))
            break
    target.seek(0)


def unpacked(data: bytes) -> bytes:
    target = io.BytesIO()
    unpack(io.BytesIO(data), target)
    return target.getvalue()


def _pieces(source: IO[bytes]) -> Iterator[bytes]:
    source.seek(0)
    inflater, total = zlib.decompressobj(_EITHER_HEADER), 0
    try:
        while data := inflater.unused_data or inflater.unconsumed_tail or source.read(_READ_BYTES):
            if inflater.eof:  # gzip files may be joined end to end
                inflater = zlib.decompressobj(_EITHER_HEADER)
            piece = inflater.decompress(data, _PIECE_BYTES)
            check_unpacked(total := total + len(piece))
            yield piece
    except zlib.error as error:
        raise _damaged() from error
    if not inflater.eof:
        raise _damaged()


def _damaged() -> InputError:
    return InputError("unreadable_file", "The compressed data is damaged or cut short, or is not gzip.")
