"""Printing. Names and values come from users' files, so none may act on the terminal or forge a line."""

import io
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO, TextIO

# Control characters, those that break or reorder a line, and halves of characters.
_ACTIVE = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNSAFE = re.compile(f"[\0-\x1f{_ACTIVE}]")
_UNSAFE_IN_JSON = re.compile(f"[{_ACTIVE}]")


def inert(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def print_lines(lines: Iterable[str]) -> None:
    _write(sys.stdout, lines)


def note(line: str) -> None:
    """On standard error, which keeps it out of a pipe."""
    _write(sys.stderr, [line])


def print_json(document: object) -> None:
    text = json.dumps(document, ensure_ascii=False, indent=2)
    sys.stdout.buffer.write(
        _UNSAFE_IN_JSON.sub(lambda found: json.dumps(found[0])[1:-1], f"{text}\n").encode()
    )
    sys.stdout.buffer.flush()


@contextmanager
def standard_output() -> Iterator[BinaryIO]:
    """For a file's bytes: as they are into a pipe or a file, and as inert text on a terminal."""
    if sys.stdout.isatty():
        held = io.BytesIO()
        yield held
        print_lines(line.decode(errors="replace") for line in held.getvalue().splitlines())
    else:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> list[str]:
    """Lines with the columns aligned, numbers to the right. Nothing is cut or wrapped."""
    from rich.cells import cell_len

    columns = []
    for title, *values in zip(header, *rows, strict=True):
        cells = [inert(cell) for cell in (str(title), *map(shown, values))]
        width = max(map(cell_len, cells))
        is_numeric = all(value is None or type(value) in (int, float) for value in values)
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        columns.append(
            [gap + cell if is_numeric else cell + gap for cell, gap in zip(cells, gaps, strict=True)]
        )
    return ["  ".join(row) for row in zip(*columns, strict=True)]


def shown(value: object) -> str:
    """A measured number to four decimals, where that shows it fairly."""
    if not isinstance(value, float):
        return "" if value is None else str(value)
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e12 else f"{value:.3e}"


def _write(stream: TextIO, lines: Iterable[str]) -> None:
    text = "".join(f"{inert(line).rstrip()}\n" for line in lines)
    stream.write(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding))
    stream.flush()
