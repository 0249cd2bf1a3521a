"""Searches on the wire."""

from dataclasses import fields
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from app.models.schemas import CrossValidationOptions, JobState, ModelRequest
from engine.params import PARAMS

MOST_PARAMS = max(len(fields(params)) for params in PARAMS.values())


class SearchRequest(ModelRequest):
    """`params` holds what every candidate shares; `space` overrides it."""

    cv: CrossValidationOptions = Field(default=CrossValidationOptions(), description="Scores each candidate.")
    strategy: Literal["grid", "random"] = "grid"
    scoring: str | None = Field(default=None, description="Short for `cv.scoring`.")
    space: dict[str, list[Any] | dict[str, Any]] = Field(
        min_length=1,
        max_length=MOST_PARAMS,  # each range is spelt out before its name is checked
        description="For each parameter, a list of values or `{range: [start, stop, step]}`; a random search "
        "also takes `uniform`, `loguniform` and `randint`, each with `[low, high]`.",
    )
    n_iter: int = Field(default=10, ge=1, description="How many candidates a random search draws.")
    seed: int = Field(default=0, ge=0, lt=2**32, description="Of a random search's draws.")

    @model_validator(mode="after")
    def _draws_are_for_random(self) -> Self:
        if self.strategy == "grid" and (given := sorted({"n_iter", "seed"} & self.model_fields_set)):
            raise ValueError(f'{" and ".join(given)} can only be given with "strategy": "random"')
        return self

    @model_validator(mode="after")
    def _one_scoring(self) -> Self:
        if self.scoring is not None:
            if self.cv.scoring not in (None, self.scoring):
                raise ValueError("scoring and cv.scoring differ; give one")
            self.cv = self.cv.model_copy(update={"scoring": self.scoring})
        return self


class SearchReply(JobState):
    id: str
    name: str = Field(description="The name of its model.")
    created_at: datetime
    strategy: str
    scoring: str
    n_candidates: int
    best_params: dict[str, Any] | None
    best_score: float | None
    model_id: str | None = Field(description="The winner, refitted on the training part; null once deleted.")


class CandidateResult(BaseModel):
    params: dict[str, Any]
    scores: list[float | None] = Field(description="One for each fold.")
    mean: float | None
    std: float | None
    rank: int = Field(description="1 is the best; equal means share a rank.")
