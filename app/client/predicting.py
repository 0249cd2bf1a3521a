"""Predictions and evaluations."""

import io
from typing import TYPE_CHECKING, Any, Unpack, overload

import httpx
import orjson

from app.client.bodies import File, Rows, Table, is_frame
from app.client.errors import InvalidInputError
from app.client.files import check_differ, format_of, writing
from app.client.options import PredictOptions, ReadOptions, TableFormat, as_query
from app.client.results import Model, Prediction
from app.client.session import Session, model_route

if TYPE_CHECKING:
    import pandas
    import polars

_MEDIA_TYPES: dict[TableFormat, str] = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.file",
    "json": "application/json",
}
_ENDINGS: dict[str, TableFormat] = {f".{each}": each for each in _MEDIA_TYPES} | {".feather": "arrow"}


class Predicting(Session):
    @overload
    def predict(
        self, model: str | Model, table: File | Rows, **options: Unpack[PredictOptions]
    ) -> list[Prediction]: ...
    @overload
    def predict(
        self, model: str | Model, table: "polars.DataFrame", **options: Unpack[PredictOptions]
    ) -> "polars.DataFrame": ...
    @overload
    def predict(
        self, model: str | Model, table: "pandas.DataFrame", **options: Unpack[PredictOptions]
    ) -> "pandas.DataFrame": ...
    def predict(self, model: str | Model, table: Table, **options: Unpack[PredictOptions]) -> Any:
        """An answer for each row: for a frame as the same kind of frame, and otherwise as a list of dicts."""
        if not is_frame(table):
            return _as_rows(self._ask(model_route(model, "predict"), table, "Predicting", as_query(options)))
        from app.client.frames import like

        parquet = io.BytesIO()
        self.predict_file(model, table, parquet, format="parquet", **options)
        return like(table, parquet.getvalue())

    def predict_file(
        self,
        model: str | Model,
        table: Table,
        output: File,
        *,
        format: TableFormat | None = None,
        **options: Unpack[PredictOptions],
    ) -> None:
        """Write the answers to a file, in the format that its ending names unless `format` is given."""
        check_differ(table, output)
        format = format or format_of(output, _ENDINGS)
        if format not in _MEDIA_TYPES:
            raise InvalidInputError("unknown_format", f"The format is one of {', '.join(_MEDIA_TYPES)}.")
        request: dict[str, Any] = {"query": as_query(options), "accept": _MEDIA_TYPES[format], "safe": True}
        warnings = []
        try:
            with (
                writing(output) as file,
                self._sending(table, "Predicting") as body,
                self._connection.reply("POST", model_route(model, "predict"), body=body, **request) as reply,
            ):
                warnings = orjson.loads(reply.read())["warnings"] if format == "json" else _warnings_of(reply)
                file.writelines(reply.iter_bytes())
        finally:  # even if a pipe's reader stopped early, and only once the progress bar has gone
            self._warn(warnings)

    def evaluate(
        self, model: str | Model, table: Table, *, weighted: bool = False, **options: Unpack[ReadOptions]
    ) -> dict[str, Any]:
        """The metrics on a table that has the target too; `weighted` by the model's weight column."""
        query = as_query(options) | {"weighted": weighted}
        return self._ask(model_route(model, "evaluate"), table, "Evaluating", query)


def _warnings_of(reply: httpx.Response) -> Any:
    return orjson.loads(reply.headers.get("namu-warnings", "[]"))


def _as_rows(reply: dict[str, Any]) -> list[Prediction]:
    rows: list[Prediction] = [{"prediction": each} for each in reply["predictions"]]
    for row, chances in zip(rows, reply["probabilities"] or [], strict=False):
        row["probabilities"] = dict(zip(reply["classes"], chances, strict=True))
    for row, interval in zip(rows, reply.get("intervals") or [], strict=False):
        row["interval"] = interval
    for row, identifier in zip(rows, reply.get("ids") or [], strict=False):
        row["id"] = identifier
    return rows
