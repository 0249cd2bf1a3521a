"""Whatever bytes come, the parsers answer or refuse."""

import json
import random
from typing import get_args

import numpy as np
import pytest
from fastapi.exceptions import RequestValidationError
from hypothesis import given
from hypothesis import strategies as st

from app.models.schemas import ModelMetadata
from app.predictions.cache import ServedModel
from app.protocols.binary import pack, unpack
from app.protocols.bodies import parse_json
from app.protocols.inference import infer
from app.protocols.schemas import Datatype
from engine.errors import InputError
from engine.model.format import loads
from engine.predict import Predictor
from tests.service.test_open_inference import CUSTOMERS, SHOP

DATATYPES = get_args(Datatype)
SIZES = [0, 1, 2, 3, 4, 12, -1, 2**31, 2**32, 2**63 - 1, 2**64, 1.5, None]
CELLS = ["", "Oslo", "nan", "1e999", "2024-02-30", "yes", "1", "\0", "[1]", "null", '{"a": 1}']


@pytest.fixture(scope="module", params=[list(CUSTOMERS), ["size", "count"]])
def served(request, api):
    trained = api.train(api.upload(SHOP), "label", features=request.param)
    model = loads(api.get(f"/v1/models/{trained['id']}/export", params={"format": "namu"}).content)
    metadata = ModelMetadata.model_validate(model.metadata)
    return ServedModel({"name": "shop", "version": 1}, model, Predictor(model), metadata)


def random_request(draw, features):
    """Sound in most of its parts, so that the faults lie deep."""

    def rarely():
        return draw.random() < 0.04

    n_rows, inputs, raw = draw.randrange(4), [], b""
    columns = [(name, 1) for name in features] if draw.random() < 0.5 else [("x", len(features))]
    for name, width in columns:
        datatype, count = draw.choice([*DATATYPES, "BYTES", "BYTES"]), n_rows * width
        if datatype == "BYTES":
            piece = pack(draw.choices(CELLS, k=count), datatype)
        else:
            piece = draw.randbytes(len(pack([0] * count, datatype)))
        shape = [draw.choice(SIZES) if rarely() else size for size in (n_rows, width)]
        parameters = {
            "binary_data_size": draw.choice(SIZES) if rarely() else len(piece),
            "content_type": "pd_json" if rarely() else None,
        }
        datatype = draw.choice(DATATYPES) if rarely() else datatype
        inputs.append({"name": name, "shape": shape, "datatype": datatype, "parameters": parameters})
        raw += piece
    head = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
    body = bytearray(head + raw)
    if raw and draw.random() < 0.3:
        body[len(head) + draw.randrange(len(raw))] = draw.randrange(256)
    if rarely():
        body[draw.randrange(len(body))] = draw.randrange(256)
    if rarely():
        del body[draw.randrange(len(body)) :]
    return bytes(body), draw.randrange(1, len(body) + 9) if rarely() else len(head)


def test_damaged_binary_requests_are_answered_or_refused(served):
    draw, n_answered, n_refused = random.Random(0), 0, 0
    for _ in range(1500):
        body, json_length = random_request(draw, served.needs.wanted)
        try:
            reply, packed = infer(served, body, json_length)
        except (InputError, RequestValidationError):
            n_refused += 1
        else:
            n_answered += 1
            n_rows = json.loads(body[:json_length])["inputs"][0]["shape"][0]
            assert reply["outputs"][0]["shape"] == [n_rows, 1]
            assert np.frombuffer(packed[1]).reshape(n_rows, 2).sum(axis=1) == pytest.approx(1)
    assert min(n_answered, n_refused) > 150


@given(st.lists(st.text()))
def test_text_comes_back_from_its_bytes(texts):
    assert unpack(memoryview(pack(texts, "BYTES")), "BYTES", len(texts), "x") == texts


@given(st.lists(st.none() | st.lists(st.sampled_from(["NaN", "N", '"', "\\", "é", "\n"])).map("".join)))
def test_only_a_bare_nan_is_a_missing_value(cells):
    written = json.dumps([float("nan") if cell is None else cell for cell in cells], ensure_ascii=False)
    assert parse_json(written.encode(), "It") == cells
