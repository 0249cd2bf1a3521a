"""The client that callers hold."""

from app.client.explaining import Explaining
from app.client.predicting import Predicting
from app.client.training import Training


class Client(Training, Predicting, Explaining):
    """A Namu service, over HTTP. Threads may share one.

    Wherever a call takes a model, it takes a `Model`, an id, `name:version`, `name@alias`, or a bare name
    for the version in production.
    """
