"""Telling a file's format from its content, and handing it to that format's reader."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import IO

from app.tables.columnar import columnar_format, read_columnar
from app.tables.decoding import to_utf8
from app.tables.delimited import read_delimited
from app.tables.json_tables import read_json
from app.tables.limits import check_rows
from app.tables.needs import Needs
from app.tables.options import ReadOptions
from app.tables.packed import GZIP, unpack
from app.tables.raw import Blocks, RawTable
from app.tables.table import Upload
from app.tables.workbook import read_workbook
from engine.errors import InputError

_HEAD_BYTES = 1 << 16
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COMPRESSED = re.compile(rb"\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh[1-9]1AY|7z\xbc\xaf")
_DOCUMENT = re.compile(rb"%PDF-|\s*<(?:!doctype|html|\?xml|table)", re.IGNORECASE)
# A header such as `[id],[name]` is not JSON. JSON below a comment or a code fence is, though invalid.
_JSON = re.compile(
    rb"""\s*(?:(?://|```)[^\n]*\n\s*)?(?:\{\s*(?:["'}/]|\w+\s*:|$)|\[\s*(?:[\[{\]"/]|[-\d.]+\s*,|$))"""
)


def read_raw(upload: Upload, options: ReadOptions, needs: Needs | None = None) -> RawTable:
    [table] = _open(io.BytesIO(upload.data), upload.content_type, options, needs, None, io.BytesIO)()
    check_rows(table.n_rows)
    return table


@contextmanager
def raw_blocks(
    file: IO[bytes], content_type: str | None, options: ReadOptions, needs: Needs, block_bytes: int
) -> Iterator[Blocks]:
    """JSON and workbooks come as one block, and other formats in blocks of about that size."""
    with ExitStack() as stack:
        yield _open(
            file, content_type, options, needs, block_bytes, lambda: stack.enter_context(TemporaryFile())
        )


def _open(
    file: IO[bytes],
    content_type: str | None,
    options: ReadOptions,
    needs: Needs | None,
    block_bytes: int | None,
    scratch_file: Callable[[], IO[bytes]],
) -> Blocks:
    if _peek(file).startswith(GZIP):
        packed, file = file, scratch_file()
        unpack(packed, file)
    head = _peek(file)
    if options.encoding is None and _JSON.match(head) and b"\0" not in head[:4]:
        return [read_json(file.read(), needs)].__iter__  # JSON is UTF-8 unless it says otherwise
    if file_format := columnar_format(file):
        return read_columnar(file, file_format, needs, block_bytes)
    if head.startswith(_WORKBOOKS):
        return [read_workbook(file.read(), options, needs)].__iter__
    if _COMPRESSED.match(head):
        raise InputError("unsupported_format", "The file is compressed. Unpack it, or use gzip, once.")

    file, encoding, notices = to_utf8(file, options.encoding, scratch_file)
    head = _peek(file)
    if not head:
        raise InputError(
            "empty_table", "The file is empty. Send a table as the body, or as the field 'file'."
        )
    if _DOCUMENT.match(head):
        raise InputError("unsupported_format", "The file is HTML, XML or PDF. Save the table as CSV or xlsx.")
    is_lone_json_value = "json" in (content_type or "") and not re.search(rb"[\r\n]\S", head)
    blocks: Blocks
    if is_lone_json_value or _JSON.match(head):
        blocks = [read_json(file.read(), needs)].__iter__
    else:
        blocks = read_delimited(file, options, needs, block_bytes)

    def with_encoding(table: RawTable) -> RawTable:
        table.format.encoding = encoding
        table.notices[:0] = notices
        return table

    return lambda: map(with_encoding, blocks())


def _peek(file: IO[bytes]) -> bytes:
    """The next bytes, from the first stretch that is not all spaces. It leaves the file where it was."""
    start = file.tell()
    while (head := file.read(_HEAD_BYTES)).isspace():
        pass
    file.seek(start)
    return head
