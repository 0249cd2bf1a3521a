"""How the small compiled loops are declared.

Kernels are serial and release the GIL; `engine.threads` runs them side by side. They check no
bounds, so their callers validate first.
"""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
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


def _cached(function: Function, **options: Any) -> Function:
    """Numba's cache notices a change only in the kernel's own file, but constants and parts from other files
    are compiled into it. Its files go by the function's name, so the name is made to change with them."""
    function.__qualname__ += f"_{_fingerprint(function.__module__)[:8]}"
    return _compiled(function, cache=True, **options)


@cache
def _fingerprint(module: str) -> str:
    """Of a module's source, and of every module of the engine that it takes names from."""
    path = Path(__file__).parents[1].joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text("utf-8") if path.is_file() else ""  # a package has nothing of its own to give
    imported = re.findall(r"^from (engine\.[\w.]+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_fingerprint, imported)]).encode()).hexdigest()


def kernel(function: Function) -> Function:
    """A loop over its caller's arrays. It cannot allocate, and so pays for no reference counting."""
    return _cached(function, _nrt=False)


def allocating_kernel(function: Function) -> Function:
    return _cached(function)


def inlined(function: Function) -> Function:
    """A part of a kernel, compiled into it."""
    return _compiled(function, _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
