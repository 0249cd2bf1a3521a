"""What the commands that call the service share: its address, `--json`, and how a failure ends them."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, NoReturn

import click

from app.cli import terminal
from app.cli.options import Command, option

if TYPE_CHECKING:
    from app.client import Client, NamuWarning

FAILED, UNREACHABLE, DENIED, INTERRUPTED = 1, 3, 4, 130
# The service words its remedies for HTTP.
_HINTS = {
    "model_not_found": "`namu list` shows the models.",
    "dataset_not_found": "`namu list datasets` shows the datasets.",
    "search_not_found": "`namu list searches` shows the searches.",
    "dataset_gone": "On the command line, that is `namu upload FILE`, and then --dataset.",
    "alias_in_use": "On the command line, that is --force.",
}


@dataclass
class Call:
    url: str | None
    timeout: int
    as_json: bool

    @cached_property
    def client(self) -> "Client":
        from app.client import Client

        def warn(warning: "NamuWarning") -> None:
            terminal.note(f"Warning: {warning.message} {_flags_for(warning.message)}")

        return Client(self.url, timeout=self.timeout, on_warning=warn)

    def report(self, document: object, *lines: str) -> None:
        if self.as_json:
            terminal.print_json(document)
        else:
            terminal.print_lines(lines)

    def report_file(self, output: str) -> None:
        terminal.note(f"Wrote {output}.")
        self.report({"output": output})

    @contextmanager
    def handling_failures(self) -> Iterator[None]:
        # httpx does without its own command line where that cannot be imported, and so loads no Rich.
        sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
        from app.client import AccessError, NamuError, UnreachableError

        try:
            with self.client:
                yield
        except NamuError as error:
            status = {UnreachableError: UNREACHABLE, AccessError: DENIED}.get(type(error), FAILED)
            hint = _HINTS.get(error.code) or _flags_for(error.message)
            self._fail(error, status, error.code, error.message, hint)
        except BrokenPipeError:
            raise  # the reader has seen enough, as `head` does, and Click leaves quietly
        except OSError as error:
            place = "" if error.filename is None else f"{error.filename}: "
            self._fail(error, FAILED, "file_error", f"{place}{error.strerror or error}.")
        except KeyboardInterrupt as interrupt:
            self._fail(interrupt, INTERRUPTED, "interrupted", "Interrupted.")

    def _fail(self, error: BaseException, status: int, code: str, message: str, hint: str = "") -> NoReturn:
        message = " ".join([message, *getattr(error, "__notes__", [])])
        terminal.note(message if status == INTERRUPTED else f"Error: {message}")
        if hint:
            terminal.note(hint)
        if self.as_json:
            terminal.print_json({"error": {"code": code, "message": message}})
        sys.exit(status)


def calling(command: Command) -> Command:
    """Gives a command the options of a `Call`, and that as its first argument."""

    @option("--url", "URL", "The service.  [default: NAMU_URL, or http://127.0.0.1:8000]")
    @option(
        "--timeout",
        "SECONDS",
        "How long the service may stay silent.",
        type=click.IntRange(1, 86_400),
        default=300,
        show_default=True,
    )
    @option("--json as_json", None, "Print JSON, for programs.")
    @wraps(command)
    def run(url: str | None, timeout: int, as_json: bool, **given: Any) -> None:
        call = Call(url, timeout, as_json)
        with call.handling_failures():
            command(call, **given)

    return run


def _flags_for(message: str) -> str:
    """The flags for the reading options that a message names."""
    from app.client.options import ReadOptions

    named = re.findall(rf"\b({'|'.join(ReadOptions.__annotations__)})=(false)?", message)
    flags = dict.fromkeys(f"--{'no-' if negated else ''}{name.replace('_', '-')}" for name, negated in named)
    return f"On the command line: {', '.join(flags)}." if flags else ""
