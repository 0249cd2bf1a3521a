"""Names for the array types that the engine passes round, and a few operations that NumPy lacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
# A structured array. Kernels read its rows like objects, and one argument costs less to pass than ten.
Records = Any


def offsets_of(sizes: Ints) -> Ints:
    """Where each of a row of ragged lists starts, and last where they all end."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=offsets[1:])
    return offsets


def concatenated(parts: list[Records]) -> Records:
    """Record arrays end to end. As bytes, since NumPy would compare and copy them field by field."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """`range(start, start + size)` for each pair, end to end."""
    offsets = offsets_of(sizes)
    return np.asarray(np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(sizes))


def for_kernel(values: Floats) -> Floats:
    """In the one layout that kernels take. Any other, even read-only, would compile them again."""
    if values.flags.carray and values.dtype == np.float64:  # `require` takes longer than a prediction
        return values
    return np.require(values, np.float64, ("C", "A", "W"))


def stable_order(codes: Ints) -> Ints:
    """For small whole numbers from 0, which NumPy sorts by radix once their type is narrow."""
    return codes.astype(np.min_scalar_type(codes.max())).argsort(kind="stable")


def plain(value: Any) -> Any:
    """Python's own types in place of NumPy's, which grids built with `np.arange` are full of."""
    if type(value) in (int, float, str):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value
