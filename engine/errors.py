"""What Namu tells its caller: refusals, and notices of what it did unasked."""

from collections.abc import Sequence
from typing import NamedTuple

_LONGEST_QUOTE = 80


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


def quoted(value: object) -> str:
    """A user's text as it appears in a message: printable, and short however long the original."""
    text = str(value)
    if len(text) > _LONGEST_QUOTE:
        text = text[:_LONGEST_QUOTE] + "…"
    return "'" + "".join(char if char.isprintable() else repr(char)[1:-1] for char in text) + "'"


def listed(values: Sequence[object], limit: int = 8) -> str:
    shown = ", ".join(quoted(value) for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"
