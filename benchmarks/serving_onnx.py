"""The peer in benchmarks.serving: ONNX Runtime behind FastAPI, as one would write it for speed.

The endpoints are async, so no request waits for a thread; pydantic writes the replies; and there is no
access log, no metrics and no ZipMap.
"""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel, create_model

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


class Arrays(BaseModel):
    data: list[list[float]]


class Reply(BaseModel):
    predictions: list[int]
    probabilities: list[list[float]]


def create_app() -> FastAPI:
    import onnxruntime  # late, so that it sees the variable above

    folder = Path(os.environ["MODEL_FOLDER"])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = {
        name: onnxruntime.InferenceSession(folder / f"{name}.onnx", options) for name in ("numbers", "text")
    }
    codes: dict[str, dict[str, int] | None] = json.loads((folder / "codes.json").read_text())
    fields: dict[str, Any] = {name: str if levels else float for name, levels in codes.items()}
    objects = create_model("Objects", rows=list[create_model("Row", **fields)])

    def reply(name: str, rows: list[list[float]]) -> Reply:
        labels, probabilities = sessions[name].run(None, {"X": np.array(rows, np.float32)})
        return Reply.model_construct(predictions=labels.tolist(), probabilities=probabilities.tolist())

    app = FastAPI()

    @app.post("/numbers")
    async def numbers(body: Arrays) -> Reply:
        return reply("numbers", body.data)

    @app.post("/text")
    async def text(body: objects) -> Reply:
        rows = [
            [
                levels[cell] if levels else cell
                for levels, cell in zip(codes.values(), vars(row).values(), strict=True)
            ]
            for row in body.rows
        ]
        return reply("text", rows)

    return app
