"""What the OpenAPI schema says of bodies and errors that FastAPI does not see."""

from typing import Any

from pydantic import BaseModel

from app.http.examples import UNLABELLED_ROWS
from app.http.uploads import table_body
from app.protocols.schemas import InferenceRequest, Invocation
from app.protocols.tensors import JSON_LENGTH

_COLUMNS = list(UNLABELLED_ROWS[0])
_ROWS = [list(row.values()) for row in UNLABELLED_ROWS]
_BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


def errors_as(shape: type[BaseModel]) -> dict[int | str, dict[str, Any]]:
    return {
        "4XX": {"model": shape, "description": "The request was refused."},
        "5XX": {"model": shape, "description": "The service failed."},
    }


def _body(shape: type[BaseModel], examples: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    named = {name: {"value": value} for name, value in examples.items()}
    content = {"application/json": {"schema": _whole_schema(shape), "examples": named}, **others}
    return {"requestBody": {"required": True, "content": content}}


def _whole_schema(shape: type[BaseModel]) -> Any:
    """Its JSON Schema with no references, which would lead nowhere from a route's `openapi_extra`."""
    schema = shape.model_json_schema()
    definitions = schema.pop("$defs", {})

    def resolved(part: Any) -> Any:
        if isinstance(part, list):
            return [resolved(each) for each in part]
        if not isinstance(part, dict):
            return part
        if "$ref" in part:
            return resolved(definitions[part["$ref"].rpartition("/")[2]])
        return {key: resolved(value) for key, value in part.items()}

    return resolved(schema)


def _tensor(name: str, data: list[Any], width: int) -> dict[str, Any]:
    return {"name": name, "shape": [len(data), width], "datatype": "FP64", "data": data}


INFERENCE_BODY = _body(
    InferenceRequest,
    {
        "by name": {
            "inputs": [_tensor(name, [row[name] for row in UNLABELLED_ROWS], 1) for name in _COLUMNS]
        },
        "one tensor": {"inputs": [_tensor("input", _ROWS, len(_COLUMNS))], "outputs": [{"name": "predict"}]},
    },
    _BINARY,
)
BINARY_REPLY = {
    200: {
        "description": f"JSON. Outputs asked for in binary follow it, and {JSON_LENGTH} says where.",
        "content": _BINARY,
    }
}
INVOCATION_BODY = _body(
    Invocation,
    {
        "dataframe_split": {"dataframe_split": {"columns": _COLUMNS, "data": _ROWS}},
        "dataframe_records": {"dataframe_records": UNLABELLED_ROWS},
        "inputs": {"inputs": _ROWS},
    },
    {"text/csv": table_body(UNLABELLED_ROWS)["requestBody"]["content"]["text/csv"], **_BINARY},
)
