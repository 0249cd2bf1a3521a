"""Writing a reply to a file, whole or not at all."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from app.client.bodies import File, as_path
from app.client.errors import InvalidInputError

Format = TypeVar("Format", bound=str)


def format_of(output: File, by_ending: Mapping[str, Format]) -> Format:
    """The format that a path's ending names. With no ending to go by, it is the first."""
    ending = Path(output).suffix.lower() if isinstance(output, str | os.PathLike) else ""
    if ending and ending not in by_ending:
        raise InvalidInputError("unknown_format", f"End the output's name in one of {', '.join(by_ending)}.")
    return by_ending[ending or next(iter(by_ending))]


@contextmanager
def writing(output: File) -> Iterator[BinaryIO]:
    """A path gets its new content only once the block has ended well. An open file is used as it is."""
    if not isinstance(output, str | os.PathLike):
        yield output
        return
    path = as_path(output)
    # A pipe or a device must not be replaced, nor the file that /dev/stdout may lead to.
    if path.parent.as_posix() in ("/dev", "/dev/fd") or (path.exists() and not path.is_file()):
        with path.open("ab") as stream:
            yield stream
        return
    path = Path(os.path.realpath(path))  # a link stays a link
    partial = path.with_name(f".namu-{secrets.token_hex(8)}.part")
    try:
        with partial.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename == str(partial):
            error.filename = os.fspath(output)  # the name that the caller knows
        raise
    finally:
        partial.unlink(missing_ok=True)


def check_differ(source: object, output: File) -> None:
    """Refuses an output that is the input, under whatever name."""
    files = [_identity(source), _identity(output)]
    if files[0] is not None and files[0] == files[1]:
        raise InvalidInputError("same_file", "The output is the input file. Choose another name for it.")


def _identity(file: Any) -> tuple[int, int] | None:
    """Where a regular file, named or open, lies on its disk."""
    try:
        is_path = isinstance(file, str | os.PathLike)
        status = as_path(file).stat() if is_path else os.fstat(file.fileno())
    except (OSError, AttributeError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
