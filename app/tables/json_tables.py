"""JSON in its three forms, and JSON Lines. Small requests come this way, so it runs no Polars query."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import orjson
import polars as pl

from app.tables.limits import (
    BYTES_A_CELL,
    check_cells,
    check_columns,
    check_depth,
    check_growth,
    check_left_out,
    check_nesting,
    check_rows,
)
from app.tables.names import unique_names
from app.tables.needs import Needs
from app.tables.raw import NOT_NEEDED, RawColumn, RawTable
from app.tables.table import FileFormat, TableFormat
from engine.data.cells import tidy
from engine.errors import InputError, listed, quoted
from engine.explain.spelling import counted

_FORMS = 'Send {"rows": [{...}]}, [{...}], {"columns": [...], "data": [[...]]} or one object a line.'
_PARSER_DEPTH = 1024
_BYTES_AN_EMPTY_ROW = 128
_LONG_NUMBER = re.compile(rb"(?<![0-9.])[0-9]{19}")


def read_json(data: bytes, needs: Needs | None) -> RawTable:
    _check_empty_rows(data)
    file_format, document = _parse(data, orjson.loads)
    check_nesting(document)
    if needs and needs.id_column is not None and _LONG_NUMBER.search(data):
        _, document = _parse(data, json.loads)  # orjson rounds a whole number of over 64 bits
    if isinstance(document, dict) and isinstance(document.get("rows"), list):
        _allow_only(document, ["rows"])
        document = document["rows"]
    elif isinstance(document, dict) and any(
        isinstance(document.get(key), list) for key in ("columns", "data")
    ):
        _allow_only(document, ["columns", "data", "index"])  # pandas writes its index beside the data
    elif isinstance(document, dict) and document and not any(map(_is_nested, document.values())):
        file_format, document = "jsonl", [document]
    elif not isinstance(document, list):
        raise _not_a_table("The JSON is not a table.")

    if isinstance(document, list):
        table = _table_of_objects(document, needs)
    else:
        table = table_of_arrays(document.get("columns"), document.get("data"), needs)
    table.format.format = file_format
    return table


def table_of_cells(
    written: Sequence[str], cells: Iterable[Collection[Any]], n_rows: int, needs: Needs | None
) -> RawTable:
    """From columns of JSON's values. A column that no model reads may hold anything."""
    check_rows(n_rows)
    check_columns(len(written))
    check_cells(n_rows, len(written))
    names, notices = unique_names([tidy(name) for name in written])
    columns = []
    read = needs.may_read(names) if needs else [True] * len(names)
    for name, values, is_read in zip(names, cells, read, strict=True):
        column = json_column(name, values) if is_read else NOT_NEEDED
        if needs and needs.may_carry(name):
            _refuse_nested(name, values)
            column = replace(column, original=list(values))
        columns.append(column)
    return RawTable(TableFormat(format="json"), names, columns, n_rows, notices=notices)


def _check_empty_rows(data: bytes) -> None:
    """Before parsing, which makes an object of each. An object that is not empty has a colon."""
    n_keys = data.count(b":")
    n_empty = max(data.count(b"{") - n_keys, 0) + data.count(b"[]")
    check_growth(n_empty * _BYTES_AN_EMPTY_ROW, n_keys * BYTES_A_CELL, "most of its rows are empty")


def _parse(data: bytes, loads: Callable[[bytes], Any]) -> tuple[FileFormat, Any]:
    try:
        return "json", loads(data)
    except json.JSONDecodeError as error:
        lines = [(number, line) for number, line in enumerate(data.splitlines(), 1) if line.strip()]
        if len(lines) < 2 or not (lines[0][1].lstrip().startswith(b"{") and b"}" in lines[0][1][-8:]):
            raise _invalid(error, error.lineno) from error
    objects = []
    for number, line in lines:
        try:
            objects.append(loads(line))
        except json.JSONDecodeError as error:
            raise _invalid(error, number) from error
    return "jsonl", objects


def _invalid(error: json.JSONDecodeError, line: int) -> InputError:
    if "depth" in error.msg:
        check_depth(_PARSER_DEPTH)
    near = error.doc[max(error.pos - 20, 0) : error.pos + 20]
    remedy = " Write a missing value as null." if "NaN" in near or "Infinity" in near else ""
    return InputError(
        "invalid_json", f"Invalid JSON on line {line}, near {quoted(near)}: {error.msg}.{remedy}"
    )


def _not_a_table(problem: str) -> InputError:
    return InputError("not_a_table", f"{problem} {_FORMS}")


def _allow_only(document: dict[str, Any], fields: Collection[str]) -> None:
    if unknown := [key for key in document if key not in fields]:
        raise _not_a_table(f"The JSON has the unknown field {listed(unknown)}.")


def _is_nested(value: object) -> bool:
    return isinstance(value, list | dict)


def _table_of_objects(rows: list[Any], needs: Needs | None) -> RawTable:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise _not_a_table(f"Row {number} is {quoted(row)}, not an object.")
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    check_columns(len(keys))
    check_left_out(len(rows) * len(keys), sum(map(len, rows)))
    return table_of_cells(keys, ([row.get(key) for row in rows] for key in keys), len(rows), needs)


def table_of_arrays(names: Any, rows: Any, needs: Needs | None) -> RawTable:
    if not isinstance(names, list) or not isinstance(rows, list) or any(map(_is_nested, names)):
        raise _not_a_table('"columns" must be a list of names, and "data" a list of rows.')
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list):
            raise _not_a_table(f"Row {number} is {quoted(row)}, not an array.")
        if len(row) != len(names):
            if len(row) < len(names):
                problem = f"nothing for column {quoted(names[len(row)])}. Write a missing value as null"
            else:
                problem = f"no column takes {quoted(row[len(names)])}"
            found = f"Row {number} has {counted(len(row), 'value')} for {counted(len(names), 'column')}"
            raise InputError("ragged_row", f"{found}: {problem}.")
    cells = list(zip(*rows, strict=True)) if rows else [()] * len(names)
    return table_of_cells(["" if name is None else str(name) for name in names], cells, len(rows), needs)


def json_column(name: str, values: Collection[Any]) -> RawColumn:
    types = set(map(type, values)) - {type(None)}
    largest = max((abs(value) for value in values if type(value) is int), default=0) if int in types else 0
    if types == {int} and largest < 2**63:
        return RawColumn(pl.Series("", values, pl.Int64))
    if types <= {int, float} and largest <= 2**53:  # a longer one may be a level, and need every digit
        return RawColumn(pl.Series("", values, pl.Float64))
    if types in ({str}, {bool}):
        return RawColumn(pl.Series("", values, pl.String if str in types else pl.Boolean))
    _refuse_nested(name, values)
    text = [value if value is None or isinstance(value, str) else _as_text(value) for value in values]
    stored = [float(value) if type(value) in (int, float) else None for value in values]
    return RawColumn(pl.Series("", text, pl.String), pl.Series("", stored, pl.Float64))


def _refuse_nested(name: str, values: Collection[Any]) -> None:
    for number, value in enumerate(values, 1):
        if _is_nested(value):
            cell = f"Row {number}, column {quoted(name)}: {quoted(value)}"
            raise InputError(
                "bad_value", f"{cell} is nested. A cell holds one number, text, boolean or null."
            )


def _as_text(value: float | bool) -> str:
    return str(value).lower().removesuffix(".0")
