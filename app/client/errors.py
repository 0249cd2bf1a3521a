"""What a call can raise or warn of."""

import inspect
import warnings


class _Notice(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)  # both, so that it can be pickled
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"


class NamuWarning(_Notice, UserWarning):
    """Something that the service did unasked, or that deserves a look."""


class NamuError(_Notice):
    """`code` is stable, `message` names the cause, and `status` is the reply's, if there was one."""

    def __init__(self, code: str, message: str, status: int | None = None) -> None:
        super().__init__(code, message)
        self.status = status


class InvalidInputError(NamuError, ValueError):
    """The request or its table is wrong."""


class AccessError(NamuError):
    """The key is missing or wrong, or does not allow the call."""


class NotFoundError(NamuError):
    """What the call names does not exist."""


class ConflictError(NamuError):
    """What the call names is in the wrong state for it."""


class JobError(NamuError):
    """A training or a search failed, or was cancelled."""


class UnreachableError(NamuError):
    """No Namu service answered, or the connection to it broke."""


class TimedOutError(NamuError, TimeoutError):
    """The time ran out. The service may still finish the work."""


def warn_caller(warning: NamuWarning) -> None:
    """Points the warning at the first line outside this package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(warning, stacklevel=level)
