"""Explanations on the wire."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from app.models.schemas import ModelIdentity
from app.schemas import Body, Key, Message
from app.tables import ReadOptions
from engine.data.columns import ColumnType, Label
from engine.explain.shap import Scale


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


class RowOptions(Body):
    """Which rows a measure is taken on."""

    model_config = ConfigDict(strict=False)  # a query string is all text

    dataset_id: Key | None = Field(default=None, description="Any dataset with the model's columns.")
    max_rows: int | None = Field(
        default=None,
        ge=1,
        le=1_000_000,
        description="Of more rows, a sample. By default 10,000; SHAP takes fewer.",
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="Seeds the sample and the shuffles.")
    wait: float = Field(default=30, ge=0, le=3600, description="The most seconds to wait for a worker.")
    format: Literal["json", "svg", "png"] = "json"


class ImportanceOptions(RowOptions):
    method: Literal["impurity", "permutation", "shap"] = "impurity"
    scoring: Key | None = Field(default=None, description="For permutation: by default `accuracy` or `r2`.")
    repeats: int = Field(default=5, ge=1, le=100, description="For permutation: shuffles of each feature.")


class DependenceOptions(RowOptions):
    feature: str = Field(description="The feature to vary.", json_schema_extra={"example": "petal_length"})
    points: int = Field(default=50, ge=2, le=200, description="The most values to try.")
    label: str | None = Field(default=None, alias="class", description="Give only this class's probability.")


class ExplainOptions(ReadOptions):
    label: str | None = Field(
        default=None, alias="class", description="The class to explain; by default each row's predicted one."
    )
    index: int = Field(default=0, ge=0, lt=2**31, description="Which tree of an ensemble gives the paths.")


class FeatureImportance(BaseModel):
    feature: str
    importance: float
    std: float | None = Field(default=None, description="For permutation: over the shuffles.")
    repeats: list[float] | None = Field(default=None, description="For permutation: each shuffle's loss.")


class Measured(BaseModel):
    rows: Literal["test", "training", "dataset"] | None = Field(default=None, description="Which were used.")
    n_rows: int | None = None
    warnings: list[Message]


class Importances(Measured):
    method: str
    items: list[FeatureImportance]
    scoring: str | None = None
    score: float | None = Field(default=None, description="For permutation: with nothing shuffled.")
    scale: Scale | None = Field(default=None, description="For SHAP: what the values are amounts of.")


class DependencePoint(BaseModel):
    value: Label | None = Field(description="null for a missing value.")
    average: list[float] | float = Field(description="The mean probability of each of `classes`, or value.")


class Dependence(Measured):
    feature: str
    type: ColumnType
    classes: list[Label] | None
    items: list[DependencePoint]


class Step(BaseModel):
    node: int
    child: int = Field(description="The node that the row goes to.")
    feature: str
    value: Label | None = Field(description="The row's; null if missing or a level the model never saw.")
    text: str


class Explanation(BaseModel):
    prediction: Label
    label: Label | None = Field(alias="class", description="The class that `output` is about.")
    output: float = Field(description="`base_value` plus the contributions.")
    base_value: float
    contributions: dict[str, float] = Field(description="Each feature's SHAP value.")
    path: list[Step] = Field(description="From the root of tree `index` to a leaf.")


class Explanations(BaseModel):
    model: ModelIdentity
    scale: Scale = Field(description="What `output` is.")
    items: list[Explanation]
    warnings: list[Message]
