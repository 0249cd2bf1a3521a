"""A search space, spelt out as candidates."""

import itertools
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from engine.arrays import plain
from engine.errors import InputError

MAX_CANDIDATES = 100_000
_DISTRIBUTIONS = ("uniform", "loguniform", "randint")


def candidates(
    strategy: str, space: Mapping[str, Any], n_iter: int = 10, seed: int = 0
) -> list[dict[str, Any]]:
    """The parameter sets to try. Among equal scores the earliest wins, so the order is scikit-learn's.

    Each parameter takes a list, or `{"range": [start, stop, step]}`. A random search also takes
    `uniform`, `loguniform` and `randint`, each with `[low, high]`.
    """
    if strategy not in ("grid", "random"):
        raise _refusal(f"strategy must be 'grid' or 'random', not {strategy!r}.")
    if not isinstance(space, Mapping):
        raise _refusal("space must map each parameter to its values. Search several spaces one at a time.")
    if not space:
        raise _refusal("space is empty. Name at least one parameter and its values.")
    names = sorted(space)
    listed = {name: _listed(name, space[name]) for name in names if not _is_distribution(space[name])}
    size = math.prod(map(len, listed.values()))

    if strategy == "grid":
        if drawn := [name for name in names if name not in listed]:
            raise _refusal(f"space.{drawn[0]} is a distribution, which needs strategy 'random'.")
        if size > MAX_CANDIDATES:
            raise _refusal(f"space holds {size:,} candidates; the limit is {MAX_CANDIDATES:,}.")
        return _grid(listed)

    if not 1 <= n_iter <= MAX_CANDIDATES:
        raise _refusal(f"n_iter must be from 1 to {MAX_CANDIDATES:,}, not {n_iter}.")
    if seed < 0:
        raise _refusal(f"seed must be 0 or more, not {seed}.")
    rng = np.random.default_rng(seed)
    if len(listed) == len(names) and size <= MAX_CANDIDATES:  # a finite space is drawn without repeats
        grid = _grid(listed)
        return [grid[position] for position in rng.permutation(size)[:n_iter]]
    columns = [
        [listed[name][position] for position in rng.integers(len(listed[name]), size=n_iter)]
        if name in listed
        else _draw(name, space[name], n_iter, rng)
        for name in names
    ]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _grid(listed: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(listed, row, strict=True)) for row in itertools.product(*listed.values())]


def _is_distribution(spec: Any) -> bool:
    return isinstance(spec, Mapping) and len(spec) == 1 and next(iter(spec)) in _DISTRIBUTIONS


def _listed(name: str, spec: Any) -> Sequence[Any]:
    values: Sequence[Any]
    if isinstance(spec, Mapping) and list(spec) == ["range"]:
        values = _range(name, *_numbers(name, spec["range"], (2, 3)))
    elif isinstance(spec, list | tuple | range | np.ndarray):
        values = spec.tolist() if isinstance(spec, np.ndarray) else spec
    else:
        raise _refusal(f"space.{name} must be a list, or hold one of range, {', '.join(_DISTRIBUTIONS)}.")
    if not values:
        raise _refusal(f"space.{name} holds no values.")
    return values


def _range(name: str, start: float, stop: float, step: float = 1) -> list[float]:
    if step <= 0:
        raise _refusal(f"space.{name} needs a step above 0, not {step}.")
    # Decimal steps land where a person expects: on 0.0003, and never on the upper end.
    first, end, stride = (Decimal(repr(bound)) for bound in (start, stop, step))
    count = math.ceil((end - first) / stride)
    if count > MAX_CANDIDATES:
        raise _refusal(f"space.{name} holds more than {MAX_CANDIDATES:,} values.")
    kind = int if type(start) is type(step) is int else float
    return [kind(first + position * stride) for position in range(count)]


def _draw(name: str, spec: Mapping[str, Any], count: int, rng: np.random.Generator) -> list[Any]:
    [(kind, bounds)] = spec.items()
    low, high = _numbers(name, bounds, (2,))
    if low >= high:
        raise _refusal(f"space.{name} needs its low end below its high end.")
    if kind == "uniform":
        return list(rng.uniform(low, high, count).tolist())
    if kind == "loguniform":
        if low <= 0:
            raise _refusal(f"space.{name} is loguniform, so its low end must be above 0.")
        return list(np.exp(rng.uniform(math.log(low), math.log(high), count)).clip(low, high).tolist())
    if type(low) is not int or type(high) is not int:
        raise _refusal(f"space.{name} is randint, so its ends must be whole numbers.")
    return list(rng.integers(low, high, count).tolist())


def _numbers(name: str, given: Any, lengths: tuple[int, ...]) -> list[float]:
    given = plain(given)
    if not (
        isinstance(given, list)
        and len(given) in lengths
        and all(type(bound) in (int, float) and abs(bound) < 1e18 for bound in given)
    ):
        raise _refusal(f"space.{name} needs {' or '.join(map(str, lengths))} numbers, not {given!r}.")
    return list(given)


def _refusal(message: str) -> InputError:
    return InputError("invalid_space", message)
