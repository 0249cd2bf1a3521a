"""Dataclass fields that say what they accept, in checks and in words."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from engine.errors import InputError

Check = Callable[[Any], bool]


def whole(least: int, most: int = 2**31 - 1) -> Check:
    return lambda value: type(value) is int and least <= value <= most


def number(least: float, most: float = math.inf) -> Check:
    return lambda value: type(value) in (int, float) and least <= value <= min(most, 1e300)


def fraction(value: Any) -> bool:
    return type(value) is float and 0 < value <= 1


def proper_fraction(value: Any) -> bool:
    return fraction(value) and value < 1


def one_of(*options: object) -> Check:
    return lambda value: any(type(value) is type(option) and value == option for option in options)


def checked(default: object, doc: str, expected: str, *checks: Check) -> Any:
    """A dataclass field that `Checked` accepts when any one of `checks` does."""
    return field(
        default=default, metadata={"doc": f"{doc} Takes {expected}.", "expected": expected, "checks": checks}
    )


def seed(doc: str) -> Any:
    return checked(0, doc, "a whole number from 0 to 4294967295", whole(0, 2**32 - 1))


def flag(default: bool, doc: str) -> Any:
    return checked(default, doc, "true or false", one_of(True, False))


@dataclass(frozen=True)
class Checked:
    """Settings that refuse a bad value as they are made."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            spec = self.__dataclass_fields__[name]
            if value is not spec.default and not any(check(value) for check in spec.metadata["checks"]):
                raise refusal(f"{name} must be {spec.metadata['expected']}, not {value!r}.")


def refusal(message: str) -> InputError:
    return InputError("invalid_parameter", message)
