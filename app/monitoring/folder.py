"""The folder in which a server of several processes keeps its counts."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "namu-counters-"
_VARIABLE = "_NAMU_COUNTERS"  # how the first process tells those that it starts


@contextmanager
def sharing_counts() -> Iterator[None]:
    """For the first process, around the life of the others. It also removes what killed servers left."""
    for left in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # in use, or another user's
            if any(left.iterdir()):  # an empty one may be about to be locked
                with _locked(left):
                    shutil.rmtree(left)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder, _locked(folder):
        os.environ[_VARIABLE] = folder
        try:
            yield
        finally:
            os.environ.pop(_VARIABLE, None)


def shared_folder() -> Path | None:
    """None in a server of one process."""
    if _VARIABLE not in os.environ:
        return None
    folder = Path(os.environ[_VARIABLE])
    folder.mkdir(mode=0o700, exist_ok=True)  # a cleaner of old temporary files may have taken it
    return folder


@contextmanager
def _locked(folder: Path | str) -> Iterator[None]:
    """The lock ends with its process, however that ends."""
    import fcntl  # late, since a server of one process also runs where there is none

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
