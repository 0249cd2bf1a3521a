"""Arguments and options that several commands take, and their values as the client wants them."""

import re
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, BinaryIO

import click

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

FILE_HELP = "CSV, xlsx, Parquet, Arrow or JSON; - is standard input."
COUNT = click.IntRange(min=1)
_ASSIGNMENT = re.compile(r"(?P<name>.+?)(?<![<>])=(?P<value>.*)", re.DOTALL)  # a class may be called <=50K


def option(flags: str, metavar: str | None, help: str, **more: Any) -> Decorator:
    """With no `metavar`, a switch."""
    return click.option(*flags.split(), metavar=metavar, help=help, is_flag=metavar is None, **more)


def member_of(group: str) -> Callable[..., Decorator]:
    """Makes options that reach the command in one dict, `group`, which holds those that were given."""

    def keep(context: click.Context, parameter: click.Parameter, value: object) -> None:
        members = context.params.setdefault(group, {})
        if value not in (None, ()):
            members[parameter.name] = value

    return partial(option, default=None, expose_value=False, callback=keep)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


model_argument = click.argument(
    "ref", metavar="MODEL", help="An id, NAME:VERSION, NAME@ALIAS, or NAME for NAME@production."
)
table_argument = click.argument("file", help=FILE_HELP)

_reading = member_of("reading")
reading_options = together(
    _reading("--header/--no-header", None, "Whether the first row names the columns."),
    _reading("--header-rows", "N", "Rows that the header takes.", type=int),
    _reading("--skip-rows", "N", "Lines above the table.", type=int),
    _reading("--skip-footer", "N", "Rows of totals or notes below the table.", type=int),
    _reading("--fill-short-rows", None, "Read the cells that a row lacks as missing."),
    _reading("--delimiter", "CHAR", "Or comma, semicolon, tab, bar or space."),
    _reading("--decimal", "CHAR", "The decimal mark."),
    _reading("--encoding", "CODEC", "The text encoding, such as cp949."),
    _reading("--sheet", "NAME", "A workbook's sheet, or its number from 1."),
    _reading("--day-first/--no-day-first", None, "Whether 01/02/2024 is 1 February."),
    _reading("--missing", "TEXT", "A marker of a missing value; repeatable.", multiple=True),
    _reading("--type", "COLUMN:TYPE", "number, category, boolean or datetime; repeatable.", multiple=True),
)


def given(**options: Any) -> Any:
    """The options that were set. The others are left to the service's defaults."""
    return {name: value for name, value in options.items() if value is not None}


def source(file: str) -> str | BinaryIO:
    return sys.stdin.buffer if file == "-" else file


def assignments(entries: Iterable[str], flag: str) -> dict[str, str]:
    assigned = {}
    for entry in entries:
        if not (found := _ASSIGNMENT.fullmatch(entry)):
            raise click.BadParameter(f"write {entry!r} as NAME=VALUE.", param_hint=flag)
        if found["name"] in assigned:
            raise click.BadParameter(f"{found['name']!r} is given twice.", param_hint=flag)
        assigned[found["name"]] = found["value"]
    return assigned
