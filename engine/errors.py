"""What Namu tells its caller: refusals, and notices of what it did unasked."""

from collections.abc import Sequence
from typing import NamedTuple


class InputError(ValueError):
    """The caller's data or parameters cannot be used. The message names the cause and the remedy."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)  # both in args, so that the error can cross a process boundary
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class Notice(NamedTuple):
    """Something that the caller should know, though the work went ahead."""

    code: str
    message: str


def first_few(items: Sequence[object]) -> str:
    """For a message, which must stay short however many there are."""
    return ", ".join(map(repr, items[:5])) + (f" and {len(items) - 5:,} more" if len(items) > 5 else "")
