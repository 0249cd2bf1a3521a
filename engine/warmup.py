"""Compiles the kernels, or loads them from Numba's cache, before anyone is waiting for them."""

import hashlib
import sys
from pathlib import Path
from typing import Any, cast

import llvmlite.binding
import numba
import numpy as np

from engine.predict import routing


def is_compiled() -> bool:
    """Whether `warm_up` has finished before, with this code on this kind of processor."""
    return _stamp().exists()


def warm_up() -> None:
    # Imported by name and late, so that a process that only asks `is_compiled` loads no training code.
    from importlib import import_module

    import_module("engine.selection.rehearsal").rehearse()
    _stamp().touch()


def _stamp() -> Path:
    sources = [
        (path.stat().st_mtime, path.stat().st_size) for path in sorted(Path(__file__).parent.rglob("*.py"))
    ]
    processor = llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features().flatten()
    build = repr((sources, processor, sys.version, numba.__version__, np.__version__))
    cache_folder = Path(cast(Any, routing.walk).stats.cache_path)
    return cache_folder / f"compiled-{hashlib.sha256(build.encode()).hexdigest()[:16]}"
