"""An algorithm's parameters as form fields, from the engine's own declarations."""

from dataclasses import dataclass, fields
from typing import Any, Literal, get_args, get_origin

from app.models.schemas import Recipe
from engine.param_rules import make_params
from engine.params import PARAMS

# The few that most people set, in the order shown. The others wait behind "More parameters".
_COMMON = ("max_depth", "min_samples_leaf", "ccp_alpha", "n_estimators", "learning_rate", "max_iter", "C")


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Any
    doc: str
    choices: tuple[Any, ...]  # empty unless it takes nothing else
    common: bool


def parameters_of(algorithm: str) -> list[Parameter]:
    found = [
        Parameter(each.name, each.default, each.metadata["doc"], _choices(each.type), each.name in _COMMON)
        for each in fields(PARAMS[algorithm])
    ]
    return sorted(
        found, key=lambda each: (_COMMON.index(each.name) if each.common else len(_COMMON), each.name)
    )


def changed_parameters(recipe: Recipe) -> dict[str, Any]:
    """Those that are not at their default for the task. The types count: max_features 1 is not 1.0."""
    defaults = vars(make_params(recipe.algorithm, {}, (), recipe.classes))
    return {name: value for name, value in recipe.params.items() if repr(value) != repr(defaults[name])}


def _choices(annotation: Any) -> tuple[Any, ...]:
    if annotation is bool:
        return (True, False)
    return get_args(annotation) if get_origin(annotation) is Literal else ()
