"""Answers as JSON, CSV, Parquet or Arrow, written a block at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile, TemporaryDirectory
from typing import IO, Any, Literal, NamedTuple

import numpy as np
import orjson
import polars as pl

from app.predictions.answering import Answer
from app.predictions.cache import ServedModel
from app.schemas import as_messages
from app.tables.arrow_batches import STREAM_END
from app.tables.table import Ids
from engine.errors import InputError, Notice, quoted

ReplyFormat = Literal["json", "csv", "parquet", "arrow", "arrow_stream"]

HELD_BYTES = 1 << 20  # a longer reply waits on disk
_BY_ROW = ("predictions", "probabilities", "intervals")
_ROW_GROUP = 1 << 16
# What a spreadsheet would run, but for a number and for signs that stand alone.
_FORMULA = r"^[\t\r]|^\s*[-+=@\uff0b\uff0d\uff1d\uff20]"
_HARMLESS = r"^(?:[-+]+|[-+](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)$"


class Scored(NamedTuple):
    answer: Answer
    ids: Ids | None = None


def reply_of(served: ServedModel, answer: Answer, notices: Sequence[Notice] = ()) -> dict[str, Any]:
    """A `Predictions` reply, its numbers left as arrays."""
    classes = served.model.classes
    return {
        "model": served.identity,
        "predictions": answer.predictions,
        "classes": classes,
        "probabilities": None if classes is None else np.ascontiguousarray(answer.outputs),
        "intervals": answer.intervals,
        "warnings": as_messages(notices),
    }


def dumps(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def divided_json(
    served: ServedModel, answer: Answer, counts: Iterable[int], notices: Iterable[Sequence[Notice]]
) -> Iterator[bytes]:
    """The replies to requests that were answered together, by each one's number of rows and its notices."""
    reply, end = reply_of(served, answer), 0
    wholes = [
        (name, whole if isinstance(whole, list) else whole.tolist())
        for name in _BY_ROW
        if (whole := reply[name]) is not None
    ]
    for count, own in zip(counts, notices, strict=True):
        start, end = end, end + count
        for name, whole in wholes:
            reply[name] = whole[start:end]
        reply["warnings"] = as_messages(own) if own else ()
        yield orjson.dumps(reply)


def write_json(
    served: ServedModel, blocks: Iterable[Scored], notices: Callable[[], list[Notice]], file: IO[bytes]
) -> None:
    """Each of the reply's long lists grows in a file of its own. `notices` are asked for last."""
    with ExitStack() as stack:
        lists: dict[str, IO[bytes]] = {}
        for answer, ids in blocks:
            reply = reply_of(served, answer) | ({} if ids is None else {"ids": _json_ids(ids)})
            for name in reply.keys() & {*_BY_ROW, "ids"}:
                if reply[name] is not None and len(reply[name]):
                    if name in lists:
                        lists[name].write(b",")
                    else:
                        lists[name] = stack.enter_context(SpooledTemporaryFile(HELD_BYTES))
                    lists[name].write(dumps(reply[name])[1:-1])
        for index, (name, value) in enumerate((reply | {"warnings": as_messages(notices())}).items()):
            file.write(b"%s%s:" % (b"," if index else b"{", dumps(name)))
            if name in lists:
                file.write(b"[")
                lists[name].seek(0)
                copyfileobj(lists[name], file)
                file.write(b"]")
            else:
                file.write(dumps(value))
        file.write(b"}")


def write_table(
    served: ServedModel, blocks: Iterable[Scored], id_column: str | None, form: ReplyFormat, file: IO[bytes]
) -> None:
    frames = (_frame(served, answer, id_column, ids) for answer, ids in blocks)
    if form == "csv":
        _write_csv(frames, file)
    elif form == "arrow_stream":
        _write_arrow_stream(frames, file)
    else:
        _write_with_footer(frames, form, file)


def _json_ids(ids: Ids) -> list[Any]:
    if isinstance(ids, pl.Series):
        is_native = ids.dtype.is_integer() or ids.dtype.is_float() or ids.dtype == pl.Boolean
        ids = (ids if is_native else _as_text(ids)).to_list()
    # orjson writes no whole number of over 64 bits itself.
    return [orjson.Fragment(str(each)) if type(each) is int and abs(each) >= 2**63 else each for each in ids]


def _as_text(ids: pl.Series) -> pl.Series:
    if ids.dtype == pl.Binary:  # such as UUIDs
        return ids.bin.encode("hex")
    return ids.dt.to_string("iso:strict") if ids.dtype.is_temporal() else ids.cast(pl.String)


def _frame(served: ServedModel, answer: Answer, id_column: str | None, ids: Ids | None) -> pl.DataFrame:
    classes = served.model.classes
    if classes is None:
        columns = [pl.Series("prediction", answer.outputs)]
    else:
        columns = [pl.Series("prediction", answer.predictions, pl.Series(classes, strict=False).dtype)]
        names = (orjson.dumps(label).decode() if type(label) is not str else label for label in classes)
        columns += [
            pl.Series(f"probability_{name}", each) for name, each in zip(names, answer.outputs.T, strict=True)
        ]
    if answer.intervals is not None:
        columns += map(pl.Series, ("interval_low", "interval_high"), answer.intervals.T)
    if id_column is not None and ids is not None:
        if any(column.name == id_column for column in columns):
            message = f"The reply has a column {quoted(id_column)} of its own. Rename the id column."
            raise InputError("repeated_column", message)
        columns.insert(0, pl.Series(id_column, ids))
    return pl.DataFrame(columns)


def _write_csv(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    for index, frame in enumerate(frames):
        if not index:
            header = _defused(pl.Series(frame.columns)).to_frame().transpose()
            file.write(header.write_csv(include_header=False).encode())
        columns = (column.alias(str(position)) for position, column in enumerate(frame.get_columns()))
        texts = [each if each.dtype.is_numeric() else _defused(_as_text(each)) for each in columns]
        file.write(pl.DataFrame(texts).write_csv(include_header=False).encode())


def _defused(text: pl.Series) -> pl.Series:
    """An apostrophe before a formula makes a spreadsheet show it as text."""
    is_formula = (text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)).fill_null(False)
    return text.zip_with(~is_formula, "'" + text) if is_formula.any() else text


def _write_arrow_stream(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    """Polars writes only whole streams. Those after the first go in without their schema."""
    for index, frame in enumerate(frames):
        stream = frame.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getbuffer()
        start = 8 + int.from_bytes(stream[4:8], "little") if index else 0
        file.write(stream[start : -len(STREAM_END)])
    file.write(STREAM_END)


def _write_with_footer(frames: Iterator[pl.DataFrame], form: ReplyFormat, file: IO[bytes]) -> None:
    """Polars cannot add to a Parquet or Arrow file, but can join many into one without holding them."""
    with TemporaryDirectory(prefix="namu-") as folder:
        parts = []
        for index, frame in enumerate(frames):
            parts.append(Path(folder, f"{index}.arrow"))
            frame.write_ipc(parts[-1])
        joined = pl.scan_ipc(parts, glob=False)
        if form == "parquet":
            joined.sink_parquet(file, row_group_size=_ROW_GROUP)
        else:
            joined.sink_ipc(file, compression="uncompressed", compat_level=pl.CompatLevel.oldest())
