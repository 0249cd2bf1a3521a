"""Both protocols on the wire. Their clients write null for a field that they do not use."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from app.predictions.schemas import PredictOptions
from app.schemas import Body, Message

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip
Size = Annotated[int, Field(ge=0, lt=2**63)]


class Decision(Body):
    """What a request may choose of its answer."""

    threshold: Annotated[float | None, PredictOptions.model_fields["threshold"]] = None
    interval: Annotated[float | None, PredictOptions.model_fields["interval"]] = None


class DataframeSplit(Body):
    columns: list[Any] | None = Field(default=None, description="Without them, the model's feature order.")
    index: list[Any] | None = None
    data: list[list[Any]]


class Invocation(Body):
    """MLflow's request: the rows in exactly one of four forms."""

    dataframe_split: DataframeSplit | None = None
    dataframe_records: list[dict[str, Any]] | None = None
    instances: list[Any] | dict[str, Any] | None = None
    inputs: list[Any] | dict[str, Any] | None = None
    params: Decision | None = None


class InvocationFailure(BaseModel):
    error_code: str = Field(description="One of MLflow's, such as INVALID_PARAMETER_VALUE.")
    message: str


class CodecParameters(Body):
    """MLServer's client writes these on the request and on every tensor."""

    content_type: Literal["np", "pd", "pd_json", "str", "datetime"] | None = None
    headers: dict[str, Any] | None = Field(default=None, description="Has no effect.")


class InputParameters(CodecParameters):
    binary_data_size: Size | None = Field(default=None, description="Its bytes after the JSON.")


class OutputParameters(CodecParameters):
    binary_data: bool | None = None


class RequestParameters(CodecParameters, Decision):
    binary_data_output: bool = False
    priority: int | None = Field(default=None, description="Has no effect: requests wait in no queue.")
    timeout: int | None = Field(default=None, description="Has no effect: requests wait in no queue.")


class InputTensor(Body):
    name: str
    shape: list[Size] = Field(min_length=1, max_length=2)
    datatype: Datatype
    parameters: InputParameters | None = None
    data: list[Any] | None = Field(default=None, description="Row by row, flat or nested.")


class RequestedOutput(Body):
    name: str = Field(
        description="`predict`, `predict_proba`, or with the parameter `interval`, `intervals`."
    )
    parameters: OutputParameters | None = None


class InferenceRequest(Body):
    id: str | None = None
    model_name: str | None = Field(default=None, description="Has no effect: the path names the model.")
    parameters: RequestParameters | None = None
    inputs: list[InputTensor] = Field(description="One a feature by name, or one of [rows, features].")
    outputs: list[RequestedOutput] | None = Field(default=None, description="By default, all.")


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]
    parameters: dict[str, Any] = {}


class OutputTensor(TensorMetadata):
    data: list[Any] = Field(default=[], description="Flat, row by row. Left out when sent in binary.")


class ResponseParameters(BaseModel):
    content_type: Literal["pd"] | None = None
    warnings: list[Message] = []


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str
    id: str | None = None
    parameters: ResponseParameters | None = None
    outputs: list[OutputTensor]


class InferenceFailure(BaseModel):
    error: str


class ModelDescription(BaseModel):
    name: str
    versions: list[str] = Field(description="Every ready version of the name.")
    platform: str = "namu"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerDescription(BaseModel):
    name: str
    version: str
    extensions: list[str]


class Liveness(BaseModel):
    live: Literal[True] = True


class Readiness(BaseModel):
    ready: Literal[True] = True


class ModelReadiness(Readiness):
    name: str
