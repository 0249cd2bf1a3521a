"""What the workbook library does not tell: how much room it will take, and which cells hold errors.

It gives room to every cell between A1 and the furthest value, copies a shared string into each cell that
uses it, and reads an error as an empty cell.
"""

import io
import re
import sys
import zipfile
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import PurePosixPath
from xml.etree import ElementTree
from xml.parsers import expat

from app.tables.limits import check_columns, check_growth, check_rows, check_unpacked
from app.tables.shape import HEAD_ROWS

_PIECE_BYTES = 1 << 20
_BYTES_A_CELL = 32
_CELL = rb"""<(?:\w+:)?c(?=\s)%s[^<>]*?\sr=["']([A-Za-z]{1,7})([0-9]{1,10})["'][^<>]*(?<!/)>"""
_FILLED_CELL = re.compile(_CELL % b"")  # one that closes at once has only a style
_ERROR_CELL = re.compile(_CELL % rb"""(?=[^<>]*\st=["']e["'])""")
_TEXT_INDEX = re.compile(
    rb"""<(?:\w+:)?c(?=[^<>]*\st\s*=\s*["']s["'])"""
    rb"(?:[^<]|<(?!(?:\w+:)?[cv]\b))*+<(?:\w+:)?v\b[^<>]*>([^<]*)"  # up to its value, past any formula
)
_LONG_TEXT = 256  # a shorter one takes little more room than the cell that names it

DAMAGED = (
    zipfile.BadZipFile,
    zlib.error,
    ElementTree.ParseError,
    expat.ExpatError,
    EOFError,
    KeyError,
    RuntimeError,
    ValueError,
)


def scan_workbook(data: bytes) -> dict[str, list[str]]:
    """The cells with errors, by sheet. Refuses a workbook that is too large, or raises one of `DAMAGED`."""
    errors: dict[str, list[str]] = defaultdict(list)
    n_bytes = n_cells = n_text = 0
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()))
        long_texts = _long_texts(archive)
        for member in archive.infolist():
            width = height = 0
            for piece in _pieces(archive, member):
                check_unpacked(n_bytes := n_bytes + len(piece))
                if cells := _FILLED_CELL.findall(piece):
                    columns, rows = zip(*cells, strict=True)
                    width = max(width, *map(_column_number, set(columns)))
                    height = max(height, *map(int, set(rows)))
                    check_columns(width)
                    check_rows(height - HEAD_ROWS)  # titles and a footer are not counted
                if long_texts:
                    uses = Counter(_TEXT_INDEX.findall(piece)).items()
                    n_text += sum(long_texts.get(_whole(index), 0) * count for index, count in uses)
                if b't="e"' in piece or b"t='e'" in piece:
                    found = (b"".join(cell).decode() for cell in _ERROR_CELL.findall(piece))
                    errors[PurePosixPath(member.filename).name] += found
            n_cells += width * height
        check_growth(n_cells * _BYTES_A_CELL, n_bytes, "a sheet has a value far below or beside the rest")
        check_growth(n_text, n_bytes, "a long text is repeated in many cells")
        return {sheet: errors[part] for sheet, part in _parts(archive).items()} if errors else {}


def _long_texts(archive: zipfile.ZipFile) -> dict[int, int]:
    """The bytes in each long shared string, by its index."""
    sizes: dict[int, int] = {}
    for member in archive.infolist():
        if member.filename.lower().endswith("sharedstrings.xml"):
            sizes |= _measure_texts(_pieces(archive, member))
    return sizes


def _measure_texts(pieces: Iterator[bytes]) -> dict[int, int]:
    starts = array("q")
    n_claimed = n_bytes = 0

    def note(tag: str, attributes: dict[str, str]) -> None:
        nonlocal n_claimed
        if (name := tag.rpartition(":")[2]) == "si":
            starts.append(parser.CurrentByteIndex)
        elif name == "sst":
            n_claimed = max(n_claimed, _whole(attributes.get("uniqueCount", "").encode()))

    parser = expat.ParserCreate()
    parser.StartElementHandler = note
    for piece in pieces:
        check_unpacked(n_bytes := n_bytes + len(piece))
        parser.Parse(piece)
    parser.Parse(b"", bool(n_bytes))
    # The library sets aside room for as many as are claimed.
    check_growth(n_claimed * _BYTES_A_CELL, n_bytes, "the workbook claims more texts than it has")
    sizes = (end - start for start, end in pairwise(chain(starts, [n_bytes])))
    return {index: size for index, size in enumerate(sizes) if size > _LONG_TEXT}


def _whole(digits: bytes) -> int:
    return int(digits) if digits.strip().lstrip(b"+").isdigit() else 0


def _pieces(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Each ends with a tag, so that no tag lies across two."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile("no workbook is packed this way")
    member.file_size = sys.maxsize  # what it claims is no bound on what it holds
    rest = b""
    with archive.open(member) as file:
        while piece := file.read(_PIECE_BYTES):
            end = piece.rfind(b">") + 1 or len(piece)
            yield rest + piece[:end]
            rest = piece[end:]


def _parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """The name of each sheet's file."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    files = {link.attrib["Id"]: PurePosixPath(link.attrib["Target"]).name for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    return {
        sheet.attrib["name"]: files[link]
        for sheet in sheets
        for attribute, link in sheet.items()
        if attribute.endswith("}id")
    }


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper())))
