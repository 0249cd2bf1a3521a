"""Which child of a split on categories takes a level."""

from typing import Any

from engine.arrays import Ints
from engine.kernel import inlined, uint64


@inlined
def child_of_level(
    codes: Ints, children: Ints, first: int, size: int, code: float, missing_child: int
) -> Any:
    """The split lists `size` of the trees' `level_codes` and `level_children`, from `first`."""
    while size > 1:
        half = size >> 1
        first += half * (codes[uint64(first + half)] <= code)
        size -= half
    return children[uint64(first)] if codes[uint64(first)] == code else missing_child
