"""Every error that esgscore raises on purpose. A message names the cause and the remedy, never a text."""


class EsgscoreError(Exception):
    """The base of them all. `status` names the gRPC code that carries it between server and client."""

    status = "INTERNAL"


class InvalidInputError(EsgscoreError, ValueError):
    """A request, file or setting is wrong, and repeating it will not help."""

    status = "INVALID_ARGUMENT"


class ModelError(EsgscoreError):
    """A model is missing or damaged, or cannot be built."""

    status = "FAILED_PRECONDITION"


class UnavailableError(EsgscoreError):
    """A server or download cannot be reached, or a server cannot start."""

    status = "UNAVAILABLE"


class DeadlineError(EsgscoreError, TimeoutError):
    """A call did not finish in time."""

    status = "DEADLINE_EXCEEDED"


class OverloadedError(EsgscoreError):
    """A server has all the work that it can hold."""

    status = "RESOURCE_EXHAUSTED"

    def __init__(self, message: str, retry_seconds: float = 1) -> None:
        super().__init__(message)
        self.retry_seconds = retry_seconds


class AuthenticationError(EsgscoreError):
    """A server wants an API key, or another one."""

    status = "UNAUTHENTICATED"


def error_for(status: str, message: str) -> EsgscoreError:
    kinds = {
        kind.status: kind
        for kind in (InvalidInputError, ModelError, UnavailableError, DeadlineError, AuthenticationError)
    }
    return kinds.get(status, EsgscoreError)(message)
