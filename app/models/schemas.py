"""Models on the wire."""

from dataclasses import fields
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    Discriminator,
    Field,
    Tag,
    TypeAdapter,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from app.jobs.service import Status
from app.models.references import is_id
from app.schemas import Body, Key, Message
from app.tables import TableFormat
from engine.checked import Checked
from engine.data.columns import ColumnType, Label, Task
from engine.params import PARAMS
from engine.selection.plans import Folds, Holdout
from engine.selection.thresholds import ThresholdMetric


def _check_name(name: str) -> str:
    if not name[0].isalnum() or name[-1] == " " or not all(char.isalnum() or char in "_-. " for char in name):
        raise ValueError("start with a letter or digit, and go on with those, '_', '-', '.' or inner spaces")
    if is_id(name):
        raise ValueError("it could be taken for an id; choose another")
    return name


def _check_algorithm(algorithm: str) -> str:
    if algorithm not in PARAMS:
        raise ValueError(f"{algorithm!r} is not one of {', '.join(PARAMS)}")
    return algorithm


def _params_schema(algorithm: str) -> dict[str, Any]:
    """The engine validates parameters; this only describes them, from the engine's own declarations."""
    schema = TypeAdapter(PARAMS[algorithm]).json_schema()
    for field in fields(PARAMS[algorithm]):
        schema["properties"][field.name]["description"] = field.metadata["doc"]
    return schema | {"title": algorithm, "additionalProperties": False}


def _field_of(plan: type[Checked], name: str) -> Any:
    declared = plan.__dataclass_fields__[name]
    return Field(default=declared.default, description=declared.metadata["doc"])


Name = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_check_name)]
Algorithm = Annotated[str, AfterValidator(_check_algorithm), Field(json_schema_extra={"enum": list(PARAMS)})]
Params = Annotated[dict[str, Any], WithJsonSchema({"anyOf": [_params_schema(each) for each in PARAMS]})]


class HoldoutOptions(Body):
    test_size: int | float = _field_of(Holdout, "test_size")
    stratify: bool | None = Field(default=None, description="By default, whenever there are classes.")
    seed: int = _field_of(Holdout, "seed")


class CrossValidationOptions(Body):
    folds: int = _field_of(Folds, "folds")
    shuffle: bool = _field_of(Folds, "shuffle")
    seed: int = _field_of(Folds, "seed")
    validation_size: int | float | None = _field_of(Folds, "validation_size")
    scoring: str | None = Field(default=None, description="Any metric; by default `accuracy` or `r2`.")

    @model_validator(mode="after")
    def _folds_or_one_split(self) -> Self:
        if self.validation_size is not None and self.folds != Folds.folds:
            raise ValueError("give folds or validation_size, not both")
        return self


class ThresholdOptions(Body):
    """What to choose a threshold for, on cross-validated predictions. Give `metric` or `costs`."""

    metric: ThresholdMetric | None = None
    positive: Label | None = Field(
        default=None, description="The class whose `f1` counts; by default the second."
    )
    costs: list[list[float]] | None = Field(
        default=None, description="Of each outcome: true classes down and predicted ones across."
    )


# Told apart first, so that a fault is reported against the form that was meant.
Threshold = Annotated[
    Annotated[float, Field(ge=0, le=1), Tag("number")] | Annotated[ThresholdOptions, Tag("goal")],
    Discriminator(lambda given: "goal" if isinstance(given, dict | ThresholdOptions) else "number"),
]


class ModelRequest(Body):
    dataset_id: Key = Field(description="A dataset's id, or a name for the newest dataset of that name.")
    target: str = Field(description="The column to predict.")
    name: Name | None = Field(default=None, description="A name that exists gets a new version.")
    task: Task | None = Field(default=None, description="By default, inferred from the target.")
    algorithm: Algorithm = "tree"
    params: Params = Field(default={}, description="The algorithm's parameters, named as in scikit-learn.")
    features: list[str] | None = Field(
        default=None, min_length=1, fail_fast=True, description="Use these columns only."
    )
    ignore: list[str] = Field(default=[], fail_fast=True, description="Use every column but these.")
    weight: str | None = Field(default=None, description="A column of row weights.")
    class_names: dict[str, str] = Field(
        default={}, fail_fast=True, description="Display names, by class label."
    )
    holdout: HoldoutOptions | None = Field(default=HoldoutOptions(), description="null trains on every row.")
    cv: CrossValidationOptions | None = Field(default=None, description="Runs on the training part.")
    threshold: Threshold | None = Field(
        default=None, description="Of two classes, the second is predicted from this probability up."
    )

    @field_validator("params", "ignore", "class_names", "cv", mode="before")
    @classmethod
    def _null_is_the_default(cls, value: object, info: ValidationInfo) -> object:
        """Typed clients send null for what they leave unset."""
        return cls.model_fields[str(info.field_name)].get_default() if value is None else value

    @model_validator(mode="after")
    def _features_or_ignore(self) -> Self:
        if self.features is not None and self.ignore:
            raise ValueError("give features or ignore, not both")
        return self


class FeatureSummary(BaseModel):
    name: str
    type: ColumnType


class Recipe(BaseModel):
    """A request with nothing left to infer: enough to draw the very same training rows again."""

    dataset_id: str
    algorithm: str
    task: Task
    target: str
    classes: list[Label] | None = Field(description="Sorted; probabilities come in this order.")
    class_names: dict[str, str]
    features: list[FeatureSummary]
    weight: str | None
    params: dict[str, Any]
    holdout: HoldoutOptions | None
    cv: CrossValidationOptions | None
    threshold: float | None = Field(default=None, description="null predicts the likeliest class.")
    threshold_goal: ThresholdOptions | None = Field(default=None, description="What it was chosen for.")


class ModelMetadata(BaseModel):
    """Kept inside the model's file, so that the file alone is enough to serve it."""

    target: str
    weight: str | None
    class_names: dict[str, str]
    table_format: TableFormat


class ModelIdentity(BaseModel):
    id: str
    name: str
    version: int


class JobState(BaseModel):
    status: Status
    progress: float = Field(description="From 0 to 1.")
    error: Message | None


class ModelReply(Recipe, JobState, ModelIdentity):
    aliases: list[str]
    created_at: datetime
    metrics: dict[str, Any] | None = Field(
        description="`train`; `test`, `oob` and `cv` where they apply; boosting adds `learning_curve`."
    )
    coefficients: list[dict[str, Any]] | None = Field(
        description="For `logistic`: class, intercept and terms."
    )
    warnings: list[Message]
