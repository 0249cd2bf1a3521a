"""Why a request cannot be served, beside the engine's InputError. Nothing here knows of HTTP."""


class ServiceError(Exception):
    """A failure with a stable code, and a message that names the cause and the remedy."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class NotFoundError(ServiceError):
    """What the request names does not exist."""


class ConflictError(ServiceError):
    """The request is well formed, but what it names is in the wrong state for it."""


class UnavailableError(ServiceError):
    """The same request may succeed later."""
