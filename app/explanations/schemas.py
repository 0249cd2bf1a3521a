"""Explanations on the wire."""

from typing import Any, Literal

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


class Tree(BaseModel):
    nodes: list[Node]


class CandidateSplit(BaseModel):
    feature: str
    split: Split
    children_impurity: float
    gain: float = Field(description="The drop in impurity at this node.")


class Splits(BaseModel):
    impurity: float
    items: list[CandidateSplit]


class Pruning(BaseModel):
    items: list[dict[str, Any]]


class FeatureImportance(BaseModel):
    feature: str
    importance: float


class Importances(BaseModel):
    method: str
    items: list[FeatureImportance]
