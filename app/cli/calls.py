"""What the commands that call the service share: its address, `--json`, and how a failure ends them."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from app.cli import terminal
from app.cli.options import Reading

if TYPE_CHECKING:
    from app.client import Client

FAILED, UNREACHABLE, DENIED, INTERRUPTED = 1, 3, 4, 130
# The service words its remedies for HTTP.
_HINTS = {
    "model_not_found": "`namu list` shows the models.",
    "dataset_not_found": "`namu list datasets` shows the datasets.",
    "search_not_found": "`namu list searches` shows the searches.",
    "dataset_gone": "On the command line, that is `namu upload FILE`, and then --dataset.",
    "alias_in_use": "On the command line, that is --force.",
}
_READ_OPTION = re.compile(rf"\b({'|'.join(each.name for each in fields(Reading))})=(false)?")


@dataclass
class Call:
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="The service.  [default: NAMU_URL, or http://127.0.0.1:8000]"
        ),
    ] = None
    timeout: Annotated[
        int,
        typer.Option(min=1, max=86_400, metavar="SECONDS", help="How long the service may stay silent."),
    ] = 300
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False

    @cached_property
    def client(self) -> "Client":
        from app.client import Client

        def warn(warning: Any) -> None:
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
        from app.client import AccessError, NamuError, UnreachableError

        try:
            with self.client:
                yield
        except NamuError as error:
            status = {UnreachableError: UNREACHABLE, AccessError: DENIED}.get(type(error), FAILED)
            hint = _HINTS.get(error.code) or _flags_for(error.message)
            self._fail(error, status, error.code, error.message, hint)
        except BrokenPipeError:
            raise  # the reader has seen enough, as `head` does, and Typer leaves quietly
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
        raise typer.Exit(status)


def calling(command: Callable[..., None]) -> Callable[..., None]:
    """For a command with a `call: Call`. Typer cannot share options, so dataclasses of them are spread."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in parameters.items() if is_dataclass(each.annotation)
    }

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{each.name: given.pop(each.name) for each in fields(group)})
        with given["call"].handling_failures():
            command(**given)

    spread = [each for name, each in parameters.items() if name not in groups]
    for group in reversed(groups.values()):  # so that `call`, which comes first, ends the help
        spread += inspect.signature(group).parameters.values()
    run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in spread])  # type: ignore[attr-defined]
    return run


def _flags_for(message: str) -> str:
    """The flags for the reading options that a message names."""
    named = _READ_OPTION.findall(message)
    flags = dict.fromkeys(f"--{'no-' if negated else ''}{name.replace('_', '-')}" for name, negated in named)
    return f"On the command line: {', '.join(flags)}." if flags else ""
