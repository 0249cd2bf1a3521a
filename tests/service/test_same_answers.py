"""A passenger's answer is the same to the last bit, alone or in a batch, in every protocol."""

import json

import numpy as np
import pandas as pd
import pytest
import tritonclient.http as triton

from tests.service.server import expect
from tests.service.test_open_inference import as_input, infer, tensor

FEATURES = ["Pclass", "Sex", "Age", "SibSp", "Fare", "Cabin", "Embarked"]
TEXT = ["Sex", "Cabin", "Embarked"]


def by_triton(api, model, frame):
    inputs = [as_input(name, frame[name].fillna("" if name in TEXT else np.nan).tolist()) for name in frame]
    return triton_answers(api, model, inputs)


def by_triton_as_text(api, model, frame):
    """As `frame.to_numpy()` gives them, and the client then writes: every cell as text, NaN as "nan"."""
    matrix = triton.InferInput("input", list(frame.shape), "BYTES").set_data_from_numpy(
        frame.to_numpy(object)
    )
    return triton_answers(api, model, [matrix])


def triton_answers(api, model, inputs):
    with triton.InferenceServerClient(f"127.0.0.1:{api.base_url.port}") as client:
        result = client.infer(model["id"], inputs)
    return result.as_numpy("predict").ravel().tolist(), result.as_numpy("predict_proba").tolist()


def by_frame_codec(api, model, frame):
    inputs = [
        tensor(name, frame[name].tolist(), datatype="BYTES" if name in TEXT else "FP64") for name in frame
    ]
    labels, probabilities = expect(200, infer(api, model, *inputs, parameters={"content_type": "pd"}))[
        "outputs"
    ]
    return labels["data"], list(map(json.loads, probabilities["data"]))


def by_mlflow(write):
    def ask(api, model, frame):
        reply = expect(200, api.post(f"/v1/models/{model['id']}/invocations", content=write(frame)))
        return reply["predictions"], reply["probabilities"]

    return ask


WAYS = {
    "triton": by_triton,
    "triton as text": by_triton_as_text,
    "frame codec": by_frame_codec,
    "split": by_mlflow(lambda frame: json.dumps({"dataframe_split": frame.to_dict("split")})),
    "records": by_mlflow(lambda frame: json.dumps({"dataframe_records": frame.to_dict("records")})),
    "inputs": by_mlflow(lambda frame: json.dumps({"inputs": frame.to_dict("list")})),
    "csv": by_mlflow(lambda frame: frame.to_csv()),
}


@pytest.fixture(scope="module", params=["random_forest", "gradient_boosting", "logistic"])
def model(request, api, data_dir):
    dataset = api.upload(data_dir / "titanic.csv")
    return api.train(dataset, "Survived", features=FEATURES, algorithm=request.param)


@pytest.mark.parametrize("way", WAYS)
def test_alone_or_in_a_batch(api, data_dir, model, way):
    path = data_dir / "titanic.csv"
    reply = expect(200, api.post(f"/v1/models/{model['id']}/predict", content=path.read_bytes()))
    labels, probabilities = reply["predictions"], reply["probabilities"]
    frame = pd.read_csv(path)[FEATURES]
    assert WAYS[way](api, model, frame) == (labels, probabilities)
    # Row 5 has no age, and row 61 no port.
    for row in [5, 61, *range(0, len(frame), 111)]:
        assert WAYS[way](api, model, frame[row : row + 1]) == ([labels[row]], [probabilities[row]])
