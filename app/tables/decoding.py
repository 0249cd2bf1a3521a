"""Bytes to UTF-8, which is what the parsers take."""

import codecs
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

from engine.errors import InputError, Notice, listed

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_CODE_PAGES = ["cp949", "cp1252"]
_CHUNK_BYTES = 1 << 20  # no call on this much holds the GIL for long
_HEAD_BYTES = 4096
_ENOUGH_WORDS = 2000
_WORD = re.compile(rb"[A-Za-z\x80-\xff]+")


def to_utf8(
    file: IO[bytes], encoding: str | None, scratch_file: Callable[[], IO[bytes]]
) -> tuple[IO[bytes], str, list[Notice]]:
    """The text in UTF-8, open past any byte-order mark; the encoding it came in; and any doubt about that."""
    notices = []
    if encoding is None:
        evidence = _telling_bytes(file)
        encoding = _detect(evidence) if evidence else "utf-8"
        if encoding in _CODE_PAGES:
            words = listed(evidence.decode(encoding, "replace").split()[:3])
            message = f"The encoding was guessed to be {encoding}. If {words} looks wrong, pass encoding=."
            notices.append(Notice("encoding_guessed", message))
    if encoding not in ("utf-8", "utf-8-sig"):
        original, file = file, scratch_file()
        file.writelines(_recoded(original, encoding))
    file.seek(0)
    if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
        file.seek(0)
    return file, encoding, notices


def undecodable(encoding: str, place: str) -> InputError:
    return InputError(
        "bad_encoding",
        f"The text {place} is not valid {encoding}. Pass the file's encoding=, or save it as UTF-8.",
    )


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, _CHUNK_BYTES), b"")


def _telling_bytes(file: IO[bytes]) -> bytes:
    """The distinct words that are not ASCII, wherever they are: amid English, a detector misses them."""
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    has_mark = head.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if has_mark or head.count(0) * 8 > len(head):  # many zeros are wide characters, or no text at all
        return head
    stretch = next((chunk for chunk in _chunks(file) if not chunk.isascii()), None)
    if stretch is None:
        return b""
    stretch += file.read(_CHUNK_BYTES)
    if last_word := _WORD.match(file.read(_CHUNK_BYTES)):  # half a character would mislead the detector
        stretch += last_word[0]
    lines = [line for line in stretch.splitlines() if not line.isascii()][:_ENOUGH_WORDS]
    words = dict.fromkeys(word for line in lines for word in _WORD.findall(line) if not word.isascii())
    return b" ".join(list(words)[:_ENOUGH_WORDS])


def _detect(evidence: bytes) -> str:
    import chardet  # late: its models are large, and ASCII needs none

    encoding = chardet.detect(evidence, include_encodings=_UNICODE + _CODE_PAGES)["encoding"]
    if encoding is None:
        raise InputError(
            "unsupported_format",
            "The file is not CSV, JSON, xlsx, Parquet or Arrow. If it is text, pass its encoding=.",
        )
    return codecs.lookup(encoding).name


def _recoded(file: IO[bytes], encoding: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(_chunks(file), encoding):
            yield text.encode()
    except UnicodeError as error:
        bad = error.object[error.start : error.end] if isinstance(error, UnicodeDecodeError) else b""
        raise undecodable(encoding, f"with the bytes {bad.hex(' ')}" if bad else "in the file") from error
