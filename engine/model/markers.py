"""The markers of a missing value that a service's model was trained with."""

from engine.data.cells import Markers
from engine.model.model import Model


def markers_of(model: Model) -> Markers:
    match model.metadata:
        case {"table_format": {"missing": [*texts]}}:
            return Markers([str(text) for text in texts])
    return Markers()
