"""Whether Numba's cache holds the kernels, found out without loading any training code."""

import hashlib
import sys
from pathlib import Path
from typing import Any, cast

import llvmlite.binding
import numba
import numpy as np

from engine.predict import routing


def is_compiled() -> bool:
    """Whether `engine.warmup` has finished before, with this code on this kind of processor."""
    return _stamp().exists()


def mark_compiled() -> None:
    _stamp().touch()


def _stamp() -> Path:
    sources = [
        (path.stat().st_mtime, path.stat().st_size) for path in sorted(Path(__file__).parent.rglob("*.py"))
    ]
    processor = llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features().flatten()
    build = repr((sources, processor, sys.version, numba.__version__, np.__version__))
    cache_folder = Path(cast(Any, routing.walk).stats.cache_path)
    return cache_folder / f"compiled-{hashlib.sha256(build.encode()).hexdigest()[:16]}"
