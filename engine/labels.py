"""Finding the class that a caller means, where JSON or a query string has made its label text."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from engine.data.cells import fold
from engine.data.columns import Label
from engine.errors import InputError, listed, quoted

Value = TypeVar("Value")


def by_class(field: str, given: Mapping[Any, Value], classes: Sequence[Label]) -> dict[int, Value]:
    """The values by their class's position. `field` names the mapping in a refusal."""
    positions: dict[object, int] = {label: position for position, label in enumerate(classes)}
    found: dict[int, Value] = {}
    for key, value in given.items():
        position = positions[key] if key in positions else _respelt(key, positions)
        if position is None:
            why = (
                f"but that is not one of the classes {listed(classes)}"
                if classes
                else "but regression has none"
            )
            raise InputError("unknown_class", f"{field} names the class {quoted(key)}, {why}.")
        if position in found:
            raise InputError(
                "invalid_parameter", f"{field} names the class {quoted(classes[position])} twice."
            )
        found[position] = value
    return found


def _respelt(key: object, positions: Mapping[object, int]) -> int | None:
    """'1' and '1.0' are the class 1 and 'true' is True. Text may be in any case that fits one class."""
    if not isinstance(key, str):
        return None
    for number in (int, float):  # a float would round a long whole number
        with suppress(ValueError, KeyError):
            return positions[number(key)]
    fitting = [position for label, position in positions.items() if fold(str(label)) == fold(key)]
    return fitting[0] if len(fitting) == 1 else None
