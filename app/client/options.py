"""The keyword arguments that several calls share. The service checks them, and refuses unknown ones."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from app.client.errors import InvalidInputError

ColumnType = Literal["number", "category", "boolean", "datetime"]
Algorithm = Literal["tree", "id3", "random_forest", "extra_trees", "gradient_boosting", "logistic"]
ExportFormat = Literal["namu", "onnx", "sql", "python"]
TableFormat = Literal["csv", "parquet", "arrow", "json"]
TreeFormat = Literal["text", "dot", "svg", "png", "json"]
ImportanceMethod = Literal["impurity", "permutation", "shap"]


class ReadOptions(TypedDict, total=False):
    """How to read a table. An ordinary file needs none of these."""

    header: bool
    header_rows: int
    skip_rows: int
    skip_footer: int
    fill_short_rows: bool
    delimiter: str
    decimal: str
    encoding: str
    sheet: str | int
    day_first: bool
    missing: str | float | Sequence[str | float]
    type: Mapping[Any, ColumnType] | str | Sequence[str]  # or as the service spells it, "zip:category"


class PredictOptions(ReadOptions, total=False):
    threshold: float
    interval: float
    id_column: str


class MeasureOptions(TypedDict, total=False):
    """For a measure that is taken on rows."""

    max_rows: int
    seed: int
    scoring: str  # of permutation importance, as is `repeats`
    repeats: int
    points: int  # of partial dependence


class TrainOptions(TypedDict, total=False):
    """The fields of a training request."""

    name: str
    task: Literal["classification", "regression"]
    algorithm: Algorithm
    params: Mapping[str, Any]
    features: Iterable[Any]
    ignore: Iterable[Any]
    weight: Any
    class_names: Mapping[Any, str]
    threshold: float | Mapping[str, Any]
    holdout: Mapping[str, Any] | None
    cv: int | Mapping[str, Any]


class SearchOptions(TrainOptions, total=False):
    strategy: Literal["grid", "random"]
    scoring: str
    n_iter: int
    seed: int


def as_query(options: Mapping[str, Any], categories: Iterable[str] = ()) -> dict[str, Any]:
    """`categories` are columns that get that type, unless the options give them another."""
    asked = options.get("type") or []
    if isinstance(asked, Mapping):
        asked = [f"{column}:{column_type}" for column, column_type in asked.items()]
    types = [
        *(f"{column}:category" for column in categories),
        *([asked] if isinstance(asked, str) else asked),
    ]
    return {**options, "type": types or None}


def as_request(target: object, options: Mapping[str, Any]) -> dict[str, Any]:
    """Columns and classes are named as text, whatever they are in a frame."""
    if not isinstance(target, str | tuple) and hasattr(target, "__len__"):
        raise InvalidInputError("invalid_target", "Put the target in the table, and give its column's name.")
    request = {"target": str(target), **options}
    for field in ("features", "ignore"):
        if (names := request.get(field)) is not None:
            request[field] = [str(name) for name in ([names] if isinstance(names, str | int) else names)]
    if request.get("weight") is not None:
        request["weight"] = str(request["weight"])
    if isinstance(request.get("cv"), int):
        request["cv"] = {"folds": request["cv"]}
    return request
