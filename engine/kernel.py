"""How the small compiled loops are declared.

Kernels are serial and release the GIL; `engine.threads` runs them side by side. They check no
bounds, so their callers validate first. Numba's cache notices a change only in a kernel's own file,
so no kernel calls one from another file.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for kernels. An unsigned index spares Numba its check for a negative one, but mixed with a
# signed integer it would not stay unsigned.
int64: Any = np.int64
uint32: Any = np.uint32
uint64: Any = np.uint64


def _compiled(function: Function, **options: Any) -> Function:
    return cast(Function, numba.njit(nogil=True, error_model="numpy", **options)(function))


def kernel(function: Function) -> Function:
    """A loop over its caller's arrays. It cannot allocate, and so pays for no reference counting."""
    return _compiled(function, cache=True, _nrt=False)


def allocating_kernel(function: Function) -> Function:
    return _compiled(function, cache=True)


def inlined(function: Function) -> Function:
    """A part of a kernel, compiled into it."""
    return _compiled(function, _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
