"""How large a model a caller may ask for."""

from collections.abc import Mapping
from typing import Any

from app.settings import Settings
from engine.errors import InputError


def check_size(settings: Settings, algorithm: str, params: Mapping[str, Any], n_classes: int | None) -> None:
    """`params` are complete and already checked. Regression has no classes."""
    if algorithm == "gradient_boosting":
        per_round = n_classes if n_classes and n_classes > 2 else 1
        n_trees = params["max_iter"] * per_round
        cause = f"max_iter, times {per_round:,} classes," if per_round > 1 else "max_iter"
    else:
        n_trees, cause = params.get("n_estimators", 1), "n_estimators"
    if n_trees > settings.max_trees:
        raise InputError(
            "too_many_trees",
            f"{cause} asks for {n_trees:,} trees, and the limit is {settings.max_trees:,}. "
            "Ask for fewer, or raise NAMU_MAX_TREES.",
        )
