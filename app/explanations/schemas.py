"""Explanations on the wire."""

from typing import Literal

from pydantic import BaseModel, Field

from engine.data.columns import Label


class Split(BaseModel):
    feature: str
    kind: Literal["threshold", "categories", "missing"]
    threshold: float | str | None = Field(default=None, description="At or below it goes to the first child.")
    categories: list[list[Label]] | None = Field(default=None, description="The levels of each child.")
    missing: int | None = Field(default=None, description="The child that a missing value goes to.")


class Node(BaseModel):
    id: int
    depth: int
    n_samples: int
    impurity: float
    value: list[float] | float = Field(description="The weighted class counts, or the mean.")
    prediction: Label
    split: Split | None = Field(description="null for a leaf.")
    children: list[int]
    truncated: bool = Field(default=False, description="A branch that `max_depth` shows as a leaf.")


class Tree(BaseModel):
    nodes: list[Node]


class Condition(BaseModel):
    """A present value must pass each of `above`, `at_most`, `in` and `not_in` that is given."""

    feature: str
    text: str
    above: float | str | None = None
    at_most: float | str | None = None
    in_: list[Label] | None = Field(default=None, alias="in")
    not_in: list[Label] | None = None
    missing: bool = Field(description="Whether a missing value passes, or a level the model never saw.")


class Rule(BaseModel):
    node: int
    text: str = Field(description="IF ... THEN ...")
    conditions: list[Condition] = Field(description="One for each feature that the path tests.")
    prediction: Label
    value: list[float] | float = Field(description="The weighted class counts, or the mean.")
    n_samples: int
    support: float = Field(description="The share of the tree's training rows that meet the rule.")
    confidence: float | None = Field(description="The predicted class's share of their weight.")
    impurity: float


class CandidateSplit(BaseModel):
    feature: str
    split: Split = Field(description="Its `missing` is a position among the children, not an id.")
    children_impurity: float
    gain: float = Field(description="The drop in impurity at this node.")
    gain_ratio: float | None = Field(default=None, description="Under the criterion of that name.")
    chosen: bool


class Splits(BaseModel):
    impurity: float
    items: list[CandidateSplit]


class PruningStep(BaseModel):
    alpha: float
    leaves: int
    impurity: float
    score: float | None = Field(description="The mean over the folds.")
    std: float | None


class Pruning(BaseModel):
    scoring: str
    best_alpha: float = Field(description='What `"ccp_alpha": "cv"` chooses.')
    items: list[PruningStep]


class FeatureImportance(BaseModel):
    feature: str
    importance: float


class Importances(BaseModel):
    method: str
    items: list[FeatureImportance]
