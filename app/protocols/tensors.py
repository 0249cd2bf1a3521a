"""An Open Inference request's tensors as a model's rows."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from app.predictions.binding import Bound, Cells, bind_columns, bind_matrix
from app.predictions.cache import ServedModel
from app.protocols.binary import bad_tensor, unpack
from app.protocols.bodies import parse_body, parse_json
from app.protocols.schemas import InferenceRequest, InputTensor
from app.tables.limits import check_cells, check_columns, check_rows
from engine.errors import InputError, listed, quoted
from engine.explain.spelling import counted

JSON_LENGTH = "Inference-Header-Content-Length"


def parse_request(body: bytes, json_length: int | None) -> tuple[InferenceRequest, memoryview]:
    """The request, and the bytes of its binary tensors."""
    if json_length is None:
        json_length = len(body)
    elif json_length > len(body):
        message = f"{JSON_LENGTH} is {json_length:,}, but the body has {counted(len(body), 'byte')}."
        raise InputError("invalid_request", message)
    return parse_body(body[:json_length], InferenceRequest), memoryview(body)[json_length:]


def bind_tensors(served: ServedModel, request: InferenceRequest, raw: memoryview) -> Bound:
    tensors, features = request.inputs, served.needs.wanted
    check_columns(len(tensors))
    for name, count in Counter(tensor.name for tensor in tensors).items():
        if count > 1:
            raise bad_tensor(name, f"is there {count} times. Send it once")
    is_matrix = len(tensors) == 1 and not is_frame(request) and tensors[0].shape[1:] == [len(features)]
    if not is_matrix:
        for tensor in tensors:
            _check_is_column(tensor, features)
    n_rows = tensors[0].shape[0] if tensors else 0
    check_rows(n_rows)
    check_cells(n_rows, len(features))
    pieces = list(_pieces(tensors, raw))
    if is_matrix:
        return bind_matrix(served, _as_rows(_cells(tensors[0], pieces[0], features), len(features)))
    columns = {
        tensor.name: _cells(tensor, piece, [tensor.name])
        for tensor, piece in zip(tensors, pieces, strict=True)
    }
    return bind_columns(served, columns, n_rows)


def is_frame(request: InferenceRequest) -> bool:
    """Whether MLServer's pandas codec wrote the request, and so will read the reply."""
    return request.parameters is not None and request.parameters.content_type == "pd"


def _check_is_column(tensor: InputTensor, features: Sequence[str]) -> None:
    if tensor.shape[1:] not in ([], [1]):
        remedy = (
            f"Send a tensor of [rows, 1] for each feature, or one alone of [rows, {len(features)}] in the "
            f"order {listed(features)}"
        )
        raise bad_tensor(tensor.name, f"has the shape {tensor.shape}. {remedy}")


def _pieces(tensors: Sequence[InputTensor], raw: memoryview) -> Iterator[memoryview | None]:
    """Each tensor's share of the bytes, or None where its data is in the JSON."""
    sizes = [tensor.parameters.binary_data_size if tensor.parameters else None for tensor in tensors]
    if (total := sum(filter(None, sizes))) != len(raw):
        raise InputError(
            "invalid_tensor",
            f"The inputs' binary_data_size adds up to {total:,}, but the JSON is followed by "
            f"{counted(len(raw), 'byte')}. The header {JSON_LENGTH} says where the JSON ends.",
        )
    start = 0
    for size in sizes:
        yield None if size is None else raw[start : start + size]
        start += size or 0


def _cells(tensor: InputTensor, raw: memoryview | None, columns: Sequence[str]) -> Cells:
    """The tensor's values, flat. A value in JSON counts as it is written, whatever the datatype."""
    if (raw is None) == (tensor.data is None):
        raise bad_tensor(tensor.name, "needs either data or the parameter binary_data_size, and not both")
    if raw is None:
        cells = _flattened(tensor, columns)
    else:
        cells = unpack(raw, tensor.datatype, math.prod(tensor.shape), tensor.name)
    if tensor.parameters and tensor.parameters.content_type == "pd_json":  # a column of mixed types
        subject = f"A value of input {quoted(tensor.name)}"
        return [parse_json(cell.encode(), subject) if isinstance(cell, str) else cell for cell in cells]
    return cells


def _flattened(tensor: InputTensor, columns: Sequence[str]) -> Cells:
    cells, count = tensor.data or [], math.prod(tensor.shape)
    if len(tensor.shape) == 2 and cells and isinstance(cells[0], list):
        for number, row in enumerate(cells, 1):
            if not isinstance(row, list) or len(row) != len(columns):
                raise bad_tensor(tensor.name, f"has {quoted(row)} in row {number}, {_misfit(row, columns)}")
        cells = list(chain.from_iterable(cells))
    if len(cells) != count:
        problem = f"has {counted(len(cells), 'value')}, but its shape {tensor.shape} needs {count:,}"
        if len(cells) < count:
            row, position = divmod(len(cells), len(columns))
            problem += f": it ends before row {row + 1}, column {quoted(columns[position])}"
        raise bad_tensor(tensor.name, problem)
    return cells


def _misfit(row: object, columns: Sequence[str]) -> str:
    if isinstance(row, list) and len(row) < len(columns):
        return f"with nothing for column {quoted(columns[len(row)])}. Write a missing value as null"
    return f"where its shape needs a list of {counted(len(columns), 'value')}"


def _as_rows(cells: Cells, width: int) -> Cells:
    if isinstance(cells, np.ndarray):
        return cells.reshape(-1, width)
    return [cells[start : start + width] for start in range(0, len(cells), width)]
