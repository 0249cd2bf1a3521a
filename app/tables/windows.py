"""Reading a text file a part at a time, when only parsing tells where a part may end."""

from collections.abc import Callable
from typing import IO, TypeVar

from app.tables.records import CutShortError

T = TypeVar("T")


def read_window(
    file: IO[bytes], offset: int, size: int | None, parse: Callable[[bytes, bool], T | None]
) -> T:
    """What `parse` makes of whole lines from `offset` on, and of whether they end the file.

    It gets twice as many whenever it gives None or runs out inside quotes. With no size, it gets them all.
    """
    while True:
        file.seek(offset)
        data = file.read(size or -1)
        is_last = size is None or len(data) < size
        if not is_last:  # a return at the very end may be the start of a line end
            data = data[: data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -2) + 1]
        try:
            if (data or is_last) and (result := parse(data, is_last)) is not None:
                return result
        except CutShortError:
            if is_last:
                raise
        assert size is not None and not is_last
        size *= 2
