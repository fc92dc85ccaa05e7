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


def error_for(status: str, message: str) -> EsgscoreError:
    kinds = {kind.status: kind for kind in (InvalidInputError, ModelError, UnavailableError, DeadlineError)}
    return kinds.get(status, EsgscoreError)(message)
