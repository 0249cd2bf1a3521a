"""Telling a file's format from its content, and handing it to that format's reader."""

import re

from app.tables.columnar import columnar_format, read_columnar
from app.tables.decoding import to_utf8
from app.tables.delimited import read_delimited
from app.tables.json_tables import read_json
from app.tables.needs import Needs
from app.tables.options import ReadOptions
from app.tables.raw import RawTable
from app.tables.table import Upload
from app.tables.workbook import read_workbook
from engine.errors import InputError

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COMPRESSED = re.compile(rb"\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh[1-9]1AY|7z\xbc\xaf")
_DOCUMENT = re.compile(rb"%PDF-|\s*<(?:!doctype|html|\?xml|table)", re.IGNORECASE)
# A header such as `[id],[name]` is not JSON. JSON below a comment or a code fence is, though invalid.
_JSON = re.compile(
    rb"""\s*(?:(?://|```)[^\n]*\n\s*)?(?:\{\s*(?:["'}/]|\w+\s*:|$)|\[\s*(?:[\[{\]"/]|[-\d.]+\s*,|$))"""
)


def read_raw(upload: Upload, options: ReadOptions, needs: Needs | None = None) -> RawTable:
    data = upload.data
    if options.encoding is None and _JSON.match(data) and b"\0" not in data[:4]:
        return read_json(data, needs)  # JSON is UTF-8 unless it says otherwise
    if file_format := columnar_format(data):
        return read_columnar(data, file_format, needs)
    if data.startswith(_WORKBOOKS):
        return read_workbook(data, options, needs)
    if _COMPRESSED.match(data):
        raise InputError("unsupported_format", "The file is compressed. Unpack it and send the table.")

    data, encoding, notices = to_utf8(data, options.encoding)
    if not data or data.isspace():
        raise InputError(
            "empty_table", "The file is empty. Send a table as the body, or as the field 'file'."
        )
    if _DOCUMENT.match(data):
        raise InputError("unsupported_format", "The file is HTML, XML or PDF. Save the table as CSV or xlsx.")
    is_lone_json_value = "json" in (upload.content_type or "") and not re.search(rb"[\r\n]\S", data)
    if is_lone_json_value or _JSON.match(data):
        table = read_json(data, needs)
    else:
        table = read_delimited(data, options, needs)
    table.format.encoding = encoding
    table.notices[:0] = notices
    return table
