"""Predictions and evaluations on the wire."""

from pydantic import BaseModel, ConfigDict, Field

from app.models.schemas import ModelIdentity
from app.schemas import Message
from app.tables import ReadOptions
from engine.data.columns import Label


class PredictOptions(ReadOptions):
    threshold: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="For two classes: the second is predicted from this probability up. "
        "It replaces the model's own threshold.",
    )
    interval: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="For a regression forest: the coverage of a prediction interval.",
    )


class ScoringOptions(PredictOptions):
    id_column: str | None = Field(
        default=None, min_length=1, description="A column to give back untouched beside the answers."
    )


class EvaluateOptions(ReadOptions):
    weighted: bool = Field(default=False, description="Weigh the rows by the model's weight column.")


class Predictions(BaseModel):
    model: ModelIdentity
    predictions: list[Label] = Field(description="One for each row, in the rows' order.")
    classes: list[Label] | None = Field(description="null for regression.")
    probabilities: list[list[float]] | None = Field(description="For each row, in the order of `classes`.")
    intervals: list[tuple[float, float]] | None = Field(description="Low and high, when `interval` is given.")
    warnings: list[Message]
    ids: list[Label | None] = Field(default=[], description="Only when `id_column` is given: its values.")


class Evaluation(BaseModel):
    """The further fields are the metrics, as under a model's `metrics.test`."""

    model_config = ConfigDict(extra="allow")

    model: ModelIdentity
    warnings: list[Message]
