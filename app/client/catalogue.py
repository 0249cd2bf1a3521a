"""Storing, listing, promoting and deleting."""

from typing import Unpack

from app.client.bodies import File, Table, is_frame, name_of
from app.client.connection import route
from app.client.files import format_of
from app.client.options import ExportFormat, ReadOptions, as_query
from app.client.results import Candidate, Dataset, Model, Search
from app.client.session import Session, key_of, model_route

_EXPORTS: dict[str, ExportFormat] = {".namu": "namu", ".onnx": "onnx", ".sql": "sql", ".py": "python"}


class Catalogue(Session):
    def upload(self, table: Table, name: str | None = None, **options: Unpack[ReadOptions]) -> Dataset:
        """Store a file, a frame or rows. A file is named after itself unless `name` is given."""
        if not is_frame(table):
            return self._upload(table, name, options, categories=[])
        from app.client.frames import categoricals

        return self._upload(table, name, options, categoricals(table))

    def _upload(self, table: Table, name: str | None, options: ReadOptions, categories: list[str]) -> Dataset:
        query = as_query(options, categories) | {"name": name or name_of(table)}
        with self._sending(table, "Uploading") as body:
            reply = self._connection.json("POST", route("datasets"), query=query, body=body)
        self._warn(reply["warnings"])
        return Dataset.from_json(reply)

    def datasets(self, *, limit: int | None = None, offset: int = 0) -> list[Dataset]:
        """The newest first; all of them unless `limit` is given."""
        return [Dataset.from_json(each) for each in self._connection.pages(route("datasets"), limit, offset)]

    def get_dataset(self, dataset: str | Dataset) -> Dataset:
        """By its id, or by a name for the newest of that name."""
        return Dataset.from_json(self._connection.json("GET", route("datasets", key_of(dataset))))

    def delete_dataset(self, dataset: str | Dataset) -> None:
        """Its models keep serving."""
        self._connection.json("DELETE", route("datasets", key_of(dataset)))

    def models(self, name: str | None = None, *, limit: int | None = None, offset: int = 0) -> list[Model]:
        """Every version, or those of one name, the newest first."""
        replies = self._connection.pages(route("models"), limit, offset, name=name)
        return [self._as_model(each) for each in replies]

    def get_model(self, model: str | Model) -> Model:
        """By its id, `name:version`, `name@alias`, or a bare name for `name@production`."""
        return self._as_model(self._connection.json("GET", model_route(model)))

    def delete_model(self, model: str | Model, *, force: bool = False) -> None:
        """By its id or version. It takes `force` while an alias points to it."""
        self._connection.json("DELETE", model_route(model), query={"force": force})

    def promote(self, model: str | Model, alias: str = "production") -> Model:
        """Point the alias at this version. `production` is the one that a bare name means."""
        return self._as_model(self._connection.json("PUT", model_route(model, "aliases", alias)))

    def remove_alias(self, model: str | Model, alias: str) -> None:
        self._connection.json("DELETE", model_route(model, "aliases", alias))

    def export_model(self, model: str | Model, output: File, format: ExportFormat | None = None) -> None:
        """Write the model to a file, in the format that its ending names unless `format` is given."""
        self._download(output, model_route(model, "export"), format=format or format_of(output, _EXPORTS))

    def import_model(self, file: File, name: str | None = None) -> Model:
        """Store a `namu` file as a ready version."""
        with self._sending(file, "Uploading") as body:
            reply = self._connection.json("POST", route("models", "import"), query={"name": name}, body=body)
        self._warn(reply["warnings"])
        return self._as_model(reply)

    def searches(self, *, limit: int | None = None, offset: int = 0) -> list[Search]:
        """The newest first."""
        return [Search.from_json(each) for each in self._connection.pages(route("searches"), limit, offset)]

    def get_search(self, search: str | Search) -> Search:
        """By its id, or by its model's name."""
        return Search.from_json(self._connection.json("GET", route("searches", key_of(search))))

    def candidates(
        self, search: str | Search, *, limit: int | None = None, offset: int = 0
    ) -> list[Candidate]:
        """What a search tried, the best first."""
        return self._connection.pages(route("searches", key_of(search), "results"), limit, offset)

    def delete_search(self, search: str | Search) -> None:
        """Its model stays."""
        self._connection.json("DELETE", route("searches", key_of(search)))
