"""Reading a table under the names and types that a model was trained on."""

from collections.abc import Generator, Iterator, Mapping
from typing import IO

import polars as pl

from app.tables.as_trained import Converter
from app.tables.conversion import Column
from app.tables.dates import DATETIME
from app.tables.limits import check_rows
from app.tables.matching import match_columns
from app.tables.names import find_column
from app.tables.needs import Needs
from app.tables.numbers import blank_out
from app.tables.options import ReadOptions
from app.tables.raw import RawColumn, RawTable, without
from app.tables.sources import raw_blocks, read_raw
from app.tables.survey import Survey
from app.tables.table import ColumnFormat, Ids, Table, Upload
from engine.data.cells import tidy
from engine.errors import InputError, quoted

BLOCK_BYTES = 1 << 22
_COLUMNS_A_BLOCK = 250  # each column of each block has a fixed cost, so wide blocks are larger
_MOST_BLOCKS_IN_ONE = 9
_DTYPES = {"number": pl.Float64(), "category": pl.String(), "boolean": pl.Boolean(), "datetime": DATETIME}


def read_for_model(upload: Upload, options: ReadOptions, needs: Needs) -> Table:
    """Read exactly the wanted columns, so that a row alone reads as it does in any batch."""
    return bind(read_raw(upload, options, needs), options, needs)


def read_in_blocks(
    file: IO[bytes], content_type: str | None, options: ReadOptions, needs: Needs
) -> Generator[Table, None, None]:
    """The rows that `read_for_model` gives, in one or more blocks. A warning may come with several."""
    block_bytes = BLOCK_BYTES * min(1 + len(needs.wanted) // _COLUMNS_A_BLOCK, _MOST_BLOCKS_IN_ONE)
    with raw_blocks(file, content_type, options, needs, block_bytes) as blocks:

        def columns_like(model: Column) -> Iterator[Column]:
            for raw in blocks():
                for column in _columns(raw, match_columns(raw, options, needs), options, needs):
                    is_text = column.raw.values.dtype == pl.String
                    if is_text and needs.specs[column.name].type == needs.specs[model.name].type:
                        yield column

        survey = Survey(columns_like)
        for raw in blocks():
            check_rows(raw.first_row + raw.n_rows)
            yield bind(raw, options, needs, survey)


def bind(raw: RawTable, options: ReadOptions, needs: Needs, survey: Survey | None = None) -> Table:
    """The wanted columns of a parsed table, under the model's types."""
    specs, wanted = needs.specs, needs.wanted
    _check_asked_types(options, specs)
    raw.format.columns = [specs[name] for name in wanted]
    # An empty batch need name no columns, but a lone line of text that names none is no empty batch.
    if not raw.n_rows and not (raw.names and raw.format.format in ("csv", "xlsx")):
        carried = [
            column for name, column in zip(raw.names, raw.columns, strict=True) if needs.may_carry(name)
        ]
        no_ids = None if needs.id_column is None else _ids(carried[0]) if carried else []
        return Table(_no_rows(needs), raw.format, raw.notices, no_ids)

    positions = match_columns(raw, options, needs)
    ids = None if needs.id_column is None else _ids(raw.columns[positions[-1]])
    if not raw.n_rows:
        return Table(_no_rows(needs), raw.format, raw.notices, ids)
    columns = _columns(raw, positions, options, needs)
    numbers = [column for column in columns if specs[column.name].type == "number"]
    converter = Converter(options, needs, numbers, survey or Survey())
    frame = pl.DataFrame([converter.convert(column).alias(column.name) for column in columns])
    return Table(frame, raw.format, raw.notices, ids)


def _columns(raw: RawTable, positions: list[int], options: ReadOptions, needs: Needs) -> list[Column]:
    markers = [*needs.trained.missing, *map(tidy, options.missing)]
    return [
        Column(name, blank_out(raw.columns[position], markers), raw)
        for name, position in zip(needs.wanted, positions, strict=False)
    ]


def _ids(column: RawColumn) -> Ids:
    if column.original is not None:
        return column.original
    cells = column.values
    return without(cells, cells == "") if cells.dtype == pl.String else cells


def _no_rows(needs: Needs) -> pl.DataFrame:
    return pl.DataFrame([pl.Series(name, [], _DTYPES[needs.specs[name].type]) for name in needs.wanted])


def _check_asked_types(options: ReadOptions, specs: Mapping[str, ColumnFormat]) -> None:
    for name, asked in options.column_types().items():
        spec = specs[find_column(name, list(specs))]
        if spec.type != asked:
            message = f"The model reads column {quoted(spec.name)} as {spec.type}; type= cannot change that."
            raise InputError("type_fixed", message)
