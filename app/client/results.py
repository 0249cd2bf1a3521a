"""What calls return. Rows are plain dicts, so that a list of them goes straight into a frame."""

import base64
import html
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, NotRequired, Self, TypedDict

from app.client.errors import NamuError

Label = str | int | float | bool
Status = Literal["queued", "running", "ready", "failed", "cancelled"]


class Message(TypedDict):
    code: str
    message: str


class Column(TypedDict):
    name: str
    type: str
    n_missing: int
    n_distinct: int


class Feature(TypedDict):
    name: str
    type: str


class Prediction(TypedDict):
    prediction: Label
    probabilities: NotRequired[dict[Label, float]]
    interval: NotRequired[list[float]]
    id: NotRequired[Label | None]


# `base_value` plus the `contributions` is `output`, which is an amount of `scale` for `class`.
Explanation = TypedDict(
    "Explanation",
    {
        "prediction": Label,
        "class": Label | None,
        "scale": str,
        "output": float,
        "base_value": float,
        "contributions": dict[str, float],
        "path": list[dict[str, Any]],
    },
)


class Rule(TypedDict):
    node: int
    text: str
    conditions: list[dict[str, Any]]
    prediction: Label
    n_samples: int
    support: float
    confidence: float | None


class Importance(TypedDict):
    feature: str
    importance: float


class Candidate(TypedDict):
    params: dict[str, Any]
    scores: list[float | None]
    mean: float | None
    std: float | None
    rank: int


@dataclass(frozen=True, repr=False)
class Resource:
    """Something that the service stores, as it was when asked for. `json` is the whole reply."""

    id: str
    name: str
    created_at: datetime
    json: dict[str, Any]

    @classmethod
    def from_json(cls, reply: dict[str, Any], **further: Any) -> Self:
        further |= {"json": reply, "created_at": datetime.fromisoformat(reply["created_at"])}
        return cls(**{each.name: reply.get(each.name) for each in fields(cls)} | further)  # type: ignore[arg-type]


@dataclass(frozen=True, repr=False)
class Dataset(Resource):
    n_rows: int
    columns: list[Column]
    warnings: list[Message]

    def __repr__(self) -> str:
        return f"<Dataset {self.name!r}: {self.n_rows:,} rows, {len(self.columns):,} columns>"


@dataclass(frozen=True, repr=False)
class Job(Resource):
    status: Status
    progress: float
    error: Message | None

    @property
    def is_finished(self) -> bool:
        return self.status not in ("queued", "running")


@dataclass(frozen=True, repr=False)
class Search(Job):
    scoring: str
    n_candidates: int
    best_params: dict[str, Any] | None
    best_score: float | None
    model_id: str | None

    def __repr__(self) -> str:
        best = "" if self.best_score is None else f", {self.scoring} {self.best_score:.4g} {self.best_params}"
        return f"<Search {self.name!r}: {self.status}, {self.n_candidates:,} candidates{best}>"


@dataclass(frozen=True, repr=False)
class Model(Job):
    version: int
    aliases: list[str]
    algorithm: str
    task: Literal["classification", "regression"]
    target: str
    classes: list[Label] | None
    features: list[Feature]
    params: dict[str, Any]
    threshold: float | None
    metrics: dict[str, Any] | None
    dataset_id: str | None
    warnings: list[Message]
    _draw: Callable[[], bytes] | None = field(default=None, compare=False)

    @property
    def ref(self) -> str:
        return f"{self.name}:{self.version}"

    @property
    def score(self) -> str:
        """The headline metric, on the rows that the model knew least."""
        metric = "accuracy" if self.task == "classification" else "r2"
        for part in ("test", "oob", "train"):
            if (value := ((self.metrics or {}).get(part) or {}).get(metric)) is not None:
                return f"{part} {metric} {value:.4f}"
        return ""

    def __repr__(self) -> str:
        return f"<Model {self._summary()}>"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_draw": None}  # it holds the connection, and so the key

    def _summary(self) -> str:
        return f"{self.ref}: {self.algorithm} for {self.target!r}, {self.score or self.status}"

    def _repr_html_(self) -> str:
        """What a notebook shows. As an image, the picture can run no script in the page."""
        caption = f"<p>{html.escape(self._summary())}</p>"
        if self._draw is None or self.status != "ready" or self.algorithm == "logistic":
            return caption
        try:
            picture = base64.b64encode(self._draw()).decode()
        except NamuError as error:
            return f"{caption}<p>{html.escape(error.message)}</p>"
        return f'{caption}<img alt="The top of the tree" src="data:image/svg+xml;base64,{picture}">'
