"""The Open Inference Protocol: a model and its answers, as tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
from sqlalchemy import select

from app.predictions.answering import Answer, answer
from app.predictions.cache import ServedModel
from app.protocols.binary import pack
from app.protocols.schemas import (
    Datatype,
    InferenceRequest,
    ModelDescription,
    RequestParameters,
    TensorMetadata,
)
from app.protocols.tensors import bind_tensors, is_frame, parse_request
from app.schemas import as_messages
from app.storage.database import Database
from app.storage.tables import JobRow, ModelRow
from engine.data.columns import ColumnType, Label
from engine.errors import InputError, listed, quoted

_INPUT_TYPES: dict[ColumnType, Datatype] = {
    "number": "FP64",
    "boolean": "BOOL",
    "category": "BYTES",
    "datetime": "BYTES",
}
_NO_PARAMETERS = RequestParameters()


def describe(database: Database, served: ServedModel) -> ModelDescription:
    name, classes = str(served.identity["name"]), served.model.classes
    query = select(ModelRow.version).join(JobRow).where(ModelRow.name == name, JobRow.status == "ready")
    with database.reading() as session:
        versions = sorted(session.scalars(query))
    inputs = [
        TensorMetadata(name=feature.name, datatype=_INPUT_TYPES[feature.type], shape=[-1, 1])
        for feature in served.model.features
    ]
    outputs = [TensorMetadata(name="predict", datatype=_label_type(classes), shape=[-1, 1])]
    if classes:
        shape, order = [-1, len(classes)], {"classes": classes}
        outputs.append(TensorMetadata(name="predict_proba", datatype="FP64", shape=shape, parameters=order))
    return ModelDescription(name=name, versions=list(map(str, versions)), inputs=inputs, outputs=outputs)


def infer(served: ServedModel, body: bytes, json_length: int | None) -> tuple[dict[str, Any], list[bytes]]:
    """An `InferenceResponse`, and the bytes of the outputs that were asked for in binary."""
    request, raw = parse_request(body, json_length)
    parameters = request.parameters or _NO_PARAMETERS
    wanted = _wanted_outputs(served, request, parameters)
    bound = bind_tensors(served, request, raw)
    answered = answer(served, bound, parameters.threshold, parameters.interval)

    outputs, packed = [], []
    for name, in_binary in wanted.items():
        output = _output(name, served, answered, is_frame(request))
        if output["datatype"] == "BYTES":
            output.setdefault("parameters", {"content_type": "str"})
        if in_binary:
            packed.append(pack(output.pop("data"), output["datatype"]))
            output.setdefault("parameters", {})["binary_data_size"] = len(packed[-1])
        outputs.append(output)

    told = {"content_type": is_frame(request) and "pd", "warnings": as_messages(bound.notices)}
    optional = {"id": request.id, "parameters": _without_empty(told)}
    identity = {"model_name": served.identity["name"], "model_version": str(served.identity["version"])}
    return {**identity, **_without_empty(optional), "outputs": outputs}, packed


def _wanted_outputs(
    served: ServedModel, request: InferenceRequest, parameters: RequestParameters
) -> dict[str, bool]:
    """By name, whether each is to go in binary."""
    offered = ["predict"] if served.model.classes is None else ["predict", "predict_proba"]
    if parameters.interval is not None:
        offered.append("intervals")
    wanted = {}
    for output in request.outputs or ():
        if output.name not in offered:
            message = f"The model has no output {quoted(output.name)}. Ask for {listed(offered)}."
            raise InputError("unknown_output", message)
        in_binary = output.parameters.binary_data if output.parameters else None
        wanted[output.name] = parameters.binary_data_output if in_binary is None else in_binary
    return wanted or dict.fromkeys(offered, parameters.binary_data_output)


def _output(name: str, served: ServedModel, answered: Answer, for_frame: bool) -> dict[str, Any]:
    column = {"name": name, "shape": [len(answered.predictions), 1]}
    if name == "predict":
        return column | {"datatype": _label_type(served.model.classes), "data": answered.predictions}
    matrix = answered.outputs if name == "predict_proba" else answered.intervals
    assert matrix is not None
    if for_frame:  # a frame's column holds one value a row, and this is how the codec writes a list
        rows = [orjson.dumps(row).decode() for row in matrix.tolist()]
        return column | {"datatype": "BYTES", "parameters": {"content_type": "pd_json"}, "data": rows}
    return {"name": name, "shape": matrix.shape, "datatype": "FP64", "data": np.ravel(matrix)}


def _label_type(classes: Sequence[Label] | None) -> Datatype:
    types = set(map(type, classes or ()))
    return "BYTES" if str in types else "BOOL" if types == {bool} else "INT64" if types == {int} else "FP64"


def _without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
