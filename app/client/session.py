"""What every group of calls stands on: the connection, and where warnings and progress go."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from app.client.bodies import Body, File, Table, table_body
from app.client.connection import Connection, Key, route
from app.client.errors import NamuWarning, warn_caller
from app.client.files import writing
from app.client.progress import OnProgress, reporting
from app.client.results import Message, Model, Resource

NOTEBOOK_DEPTH = 4


class Session:
    url = ""  # a traceback may ask for the repr of one whose address was refused

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float | None = 300,
        retries: int = 2,
        progress: bool | OnProgress = True,
        on_warning: Callable[[NamuWarning], object] = warn_caller,
    ) -> None:
        """`url` and `api_key` default to NAMU_URL and NAMU_API_KEY.

        `timeout` is the most seconds that the service may be silent in one request. `progress` is whether
        to draw bars on a terminal, or a function of the stage and the share that is done.
        """
        key = Key(api_key)
        del api_key  # a traceback may list this frame's variables
        self._connection = Connection(url, key, timeout, retries)
        self.url = self._connection.url
        self._progress, self._on_warning = progress, on_warning

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.url!r})"

    def _warn(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self._on_warning(NamuWarning(message["code"], message["message"]))

    def _as_model(self, reply: dict[str, Any]) -> Model:
        def draw() -> bytes:
            query = {"format": "svg", "max_depth": NOTEBOOK_DEPTH}
            return self._connection.content("GET", route("models", reply["id"], "tree"), query=query)

        return Model.from_json(reply, _draw=draw)

    @contextmanager
    def _sending(self, table: Table, stage: str) -> Iterator[Body]:
        is_rows = isinstance(table, list | tuple)  # a service's calls, which are over at once
        with reporting(not is_rows and self._progress, stage) as show, table_body(table) as body:
            body.on_progress = show
            yield body

    def _ask(self, path: str, table: Table, stage: str, query: dict[str, Any]) -> dict[str, Any]:
        """Puts a table to a model, which stores nothing."""
        with self._sending(table, stage) as body:
            reply: dict[str, Any] = self._connection.json("POST", path, query=query, body=body, safe=True)
        self._warn(reply["warnings"])
        return reply

    def _download(self, output: File, path: str, **query: Any) -> None:
        with (
            writing(output) as file,
            reporting(self._progress, "Downloading"),
            self._connection.reply("GET", path, query=query) as reply,
        ):
            file.writelines(reply.iter_bytes())


def key_of(resource: str | Resource) -> str:
    """An object stands for its very version; text is resolved by the service, at each call."""
    return resource.id if isinstance(resource, Resource) else resource


def model_route(model: str | Model, *parts: object) -> str:
    return route("models", key_of(model), *parts)
