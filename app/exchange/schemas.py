"""What an exported file holds beyond the model, and the file that the OpenAPI example sends."""

import base64
from typing import Literal

import numpy as np
from pydantic import BaseModel

from app.models.schemas import CrossValidationOptions, HoldoutOptions
from engine.data.columns import Feature
from engine.model.format import dumps
from engine.model.model import Linear, Model

Format = Literal["namu", "onnx", "sql", "python"]


class Provenance(BaseModel):
    """How the rows were dealt. Given the same table, an imported model finds its held-out rows again."""

    holdout: HoldoutOptions | None = None
    cv: CrossValidationOptions | None = None


def example_file() -> str:
    """In Base64, a rule of thumb for irises: petals of up to 2.5 cm are a setosa's."""
    line = Linear(np.array([2.5]), np.ones(1), np.array([[-4.0]]), np.zeros(1))
    model = Model("logistic", (Feature("petal_length"),), ("other", "setosa"), {}, line)
    return base64.b64encode(dumps(model)).decode()
