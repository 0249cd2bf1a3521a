"""How large a search a caller may ask for."""

from app.settings import Settings
from engine.errors import InputError


def check_candidates(settings: Settings, n_candidates: int) -> None:
    if n_candidates > settings.max_candidates:
        raise InputError(
            "too_many_candidates",
            f"The search has {n_candidates:,} candidates, and the limit is {settings.max_candidates:,}. "
            "Narrow the space, draw fewer at random, or raise NAMU_MAX_CANDIDATES.",
        )
