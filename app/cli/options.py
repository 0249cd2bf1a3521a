"""Arguments and options that several commands take, and their values as the client wants them."""

import json
import re
import sys
from dataclasses import asdict, dataclass
from typing import Annotated, Any, BinaryIO

import typer

ModelRef = Annotated[
    str, typer.Argument(metavar="MODEL", help="An id, NAME:VERSION, NAME@ALIAS, or NAME for NAME@production.")
]
FILE_HELP = "CSV, xlsx, Parquet, Arrow or JSON; - is standard input."
TableFile = Annotated[str, typer.Argument(metavar="FILE", help=FILE_HELP)]
_ASSIGNMENT = re.compile(r"(?P<name>.+?)(?<![<>])=(?P<value>.*)", re.DOTALL)  # a class may be called <=50K
_PYTHON_WORDS = {"None": None, "none": None, "True": True, "False": False}


def option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


@dataclass
class Reading:
    header: Annotated[bool | None, typer.Option(help="Whether the first row names the columns.")] = None
    header_rows: Annotated[int | None, option("N", "Rows that the header takes.")] = None
    skip_rows: Annotated[int | None, option("N", "Lines above the table.")] = None
    skip_footer: Annotated[int | None, option("N", "Rows of totals or notes below the table.")] = None
    fill_short_rows: Annotated[
        bool | None, typer.Option("--fill-short-rows", help="Read the cells that a row lacks as missing.")
    ] = None
    delimiter: Annotated[str | None, option("CHAR", "Or comma, semicolon, tab, bar or space.")] = None
    decimal: Annotated[str | None, option("CHAR", "The decimal mark.")] = None
    encoding: Annotated[str | None, option("CODEC", "The text encoding, such as cp949.")] = None
    sheet: Annotated[str | None, option("NAME", "A workbook's sheet, or its number from 1.")] = None
    day_first: Annotated[bool | None, typer.Option(help="Whether 01/02/2024 is 1 February.")] = None
    missing: Annotated[list[str] | None, option("TEXT", "A marker of a missing value; repeatable.")] = None
    type: Annotated[
        list[str] | None, option("COLUMN:TYPE", "number, category, boolean or datetime; repeatable.")
    ] = None

    def options(self) -> Any:
        return given(**asdict(self))


def given(**options: Any) -> Any:
    """The options that were set. The others are left to the service's defaults."""
    return {name: value for name, value in options.items() if value is not None}


def source(file: str) -> str | BinaryIO:
    return sys.stdin.buffer if file == "-" else file


def assignments(entries: list[str] | None, flag: str) -> dict[str, str]:
    assigned = {}
    for entry in entries or []:
        if not (found := _ASSIGNMENT.fullmatch(entry)):
            raise typer.BadParameter(f"write {entry!r} as NAME=VALUE.", param_hint=flag)
        if found["name"] in assigned:
            raise typer.BadParameter(f"{found['name']!r} is given twice.", param_hint=flag)
        assigned[found["name"]] = found["value"]
    return assigned


def value_of(text: str) -> Any:
    """JSON where it is JSON, a number such as .5, Python's None, True or False, and otherwise text."""
    for parse in (json.loads, float):
        try:
            return parse(text)
        except (ValueError, RecursionError):
            continue
    return _PYTHON_WORDS.get(text, text)
