"""Users' text as it appears in messages: quoted, and short however long the original."""

from collections.abc import Sequence

_LONGEST_QUOTE = 80


def quoted(value: object) -> str:
    text = str(value)
    if len(text) > _LONGEST_QUOTE:
        text = text[:_LONGEST_QUOTE] + "…"
    return "'" + "".join(char if char.isprintable() else repr(char)[1:-1] for char in text) + "'"


def listed(values: Sequence[object], limit: int = 8) -> str:
    shown = ", ".join(quoted(value) for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"
