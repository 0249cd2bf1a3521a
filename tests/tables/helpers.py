import io

import orjson
import pytest
import xlsxwriter

from app.tables import Needs, ReadOptions, Upload, read_for_model, read_table
from engine.errors import InputError


def upload(content):
    if isinstance(content, str):
        content = content.encode()
    return Upload(content if isinstance(content, bytes) else orjson.dumps(content))


def read(content, **options):
    return read_table(upload(content), ReadOptions(**options))


def read_column(cells, delimiter=",", **options):
    """A table whose column `x` holds the cells."""
    rows = [f'r{index}{delimiter}"{cell}"' for index, cell in enumerate(cells)]
    return read("\n".join([f"id{delimiter}x", *rows]), **options)


def needs_of(trained, wanted=None, target=None, id_column=None):
    """Those of a model that was trained on the table `trained`."""
    levels = {
        column.name: trained.frame.get_column(column.name).alias("").drop_nulls().unique().to_list()
        for column in trained.format.columns
        if column.type == "category"
    }
    wanted = wanted or [name for name in trained.frame.columns if name != target]
    return Needs(trained.format, wanted, levels, target, id_column)


def send(trained, content, wanted=None, target=None, id_column=None, **options):
    return read_for_model(
        upload(content), ReadOptions(**options), needs_of(trained, wanted, target, id_column)
    )


def written(frame, method, **options):
    file = io.BytesIO()
    getattr(frame, method)(file, **options)
    return file.getvalue()


def refusal(function, *args, **options):
    with pytest.raises(InputError) as caught:
        function(*args, **options)
    return caught.value.message


def codes(table):
    return [notice.code for notice in table.warnings]


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return file.getvalue()
