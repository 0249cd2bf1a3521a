"""How large a search a caller may ask for."""

from collections.abc import Mapping, Sequence
from typing import Any

from app.models.limits import check_size
from app.models.schemas import Recipe
from app.settings import Settings
from engine.errors import InputError


def check_search_size(settings: Settings, recipe: Recipe, candidates: Sequence[Mapping[str, Any]]) -> None:
    """The candidates' values are already checked."""
    if len(candidates) > settings.max_candidates:
        raise InputError(
            "too_many_candidates",
            f"The search has {len(candidates):,} candidates, and the limit is {settings.max_candidates:,}. "
            "Narrow the space, draw fewer at random, or raise NAMU_MAX_CANDIDATES.",
        )
    n_classes = len(recipe.classes) if recipe.classes else None
    for candidate in candidates:
        check_size(settings, recipe.algorithm, {**recipe.params, **candidate}, n_classes)
