"""Column names: tidying them, and finding the one that a caller means."""

import difflib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from engine.data.cells import fold
from engine.errors import InputError, Notice, listed, quoted

T = TypeVar("T")


def positional_name(index: int) -> str:
    return f"column_{index + 1}"


def unique_names(written: Sequence[str]) -> tuple[list[str], list[Notice]]:
    """Give blank and repeated names one of their own, never taking a name that the file uses."""
    taken = set(written)
    if len(taken) == len(written) and "" not in taken:
        return list(written), []
    seen: Counter[str] = Counter()
    names, changes = [], []
    for index, original in enumerate(written):
        name = original
        if not original or seen[original]:
            name = stem = original or positional_name(index)
            while name in taken:
                seen[stem] = max(seen[stem], 1) + 1
                name = f"{stem}_{seen[stem]}"
            taken.add(name)
            changes.append(name)
        seen[original] = seen[original] or 1
        names.append(name)
    message = f"Columns with a blank or repeated name were named {listed(changes)}."
    return names, [Notice("columns_renamed", message)]


def fitting_names(name: str, names: Iterable[str]) -> list[str]:
    """The names that differ from `name` in letter case at most."""
    folded = fold(name)
    return [candidate for candidate in names if fold(candidate) == folded]


def find_column(name: str, names: Sequence[str]) -> str:
    """`name` itself, or else the one among `names` that fits it in another letter case."""
    if name in names:
        return name
    fitting = fitting_names(name, names)
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise InputError(
            "ambiguous_column", f"{quoted(name)} fits the columns {listed(fitting)}. Write it exactly."
        )
    raise InputError("unknown_column", f"There is no column {quoted(name)}. {suggestion(name, names)}")


def respelled(by_name: Mapping[str, T], names: Sequence[str]) -> dict[str, T]:
    """With each key that fits just one of `names`, in another letter case, written as that one."""
    spelled: dict[str, T] = {}
    for key, value in by_name.items():
        fitting = fitting_names(key, names)
        is_free = len(fitting) == 1 and fitting[0] not in by_name and fitting[0] not in spelled
        spelled[fitting[0] if is_free else key] = value
    return spelled


def suggestion(name: str, names: Sequence[str]) -> str:
    """A sentence that offers the names closest to `name`, or else lists what there is."""
    by_fold = {fold(candidate): candidate for candidate in names}
    if close := difflib.get_close_matches(fold(name), by_fold):
        return f"Close names: {listed([by_fold[match] for match in close])}."
    return f"The columns are {listed(names, limit=20)}." if names else "The table has no columns."
